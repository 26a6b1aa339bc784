package xlsxfile

import (
	"context"
	"regexp"
	"strings"
)

// style is what a cell's number format says about its number. A workbook has no other way to tell a date.
type style struct {
	hasDate, hasClock bool
	// elapsed is a duration, whose hours go on past 24.
	elapsed bool
	// digits is the width of a format such as 00000, which shows a postcode with its leading zeros.
	digits int
}

// builtInStyle returns the style of a number format that a workbook need not spell out.
func builtInStyle(id int) style {
	switch {
	case id == 22:
		return style{hasDate: true, hasClock: true}
	case id == 46, id == 79:
		return style{hasClock: true, elapsed: true}
	case id >= 18 && id <= 21, id == 32, id == 33, id == 45, id == 47, id == 75, id == 76, id == 78, id == 80:
		return style{hasClock: true}
	case id >= 14 && id <= 17, id >= 27 && id <= 36, id >= 50 && id <= 58, id >= 71 && id <= 77, id == 81:
		return style{hasDate: true}
	}
	return style{}
}

var (
	// decoration is what a format shows literally, or says about colors, conditions and locales.
	decoration  = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|a/p`)
	elapsedUnit = regexp.MustCompile(`\[(h+|m+|s+)\]`)
)

func parseStyle(code string) style {
	code = strings.ToLower(code)
	if elapsedUnit.MatchString(code) {
		return style{hasClock: true, elapsed: true}
	}
	if len(code) > 1 && strings.Trim(code, "0") == "" {
		return style{digits: len(code)}
	}
	code = decoration.ReplaceAllString(code, "")
	hasClock := strings.ContainsAny(code, "hs")
	// Beside hours or seconds, m is minutes.
	return style{hasDate: strings.ContainsAny(code, "yd") || !hasClock && strings.Contains(code, "m"), hasClock: hasClock}
}

func (w *workbook) readStyles(ctx context.Context, part string) error {
	if part == "" {
		return nil
	}
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var sheet struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	if err := w.decode(ctx, part, &sheet); err != nil {
		return err
	}
	spelledOut := map[int]style{}
	for _, f := range sheet.Formats {
		spelledOut[f.ID] = parseStyle(f.Code)
	}
	for _, cell := range sheet.Cells {
		s, found := spelledOut[cell.ID]
		if !found {
			s = builtInStyle(cell.ID)
		}
		w.styles = append(w.styles, s)
	}
	return nil
}
