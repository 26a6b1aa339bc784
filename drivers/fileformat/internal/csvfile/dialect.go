package csvfile

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/header"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

// dialect is how a file is written.
type dialect struct {
	syntax
	// top is the header or, in a file that has none, the first row. It has no cells if the file is blank.
	top       header.Row
	hasHeader bool
	// padding is the number of empty fields that every row has beyond the header's.
	padding int
}

func (d *dialect) width() int { return len(d.top.Cells) }

// delimiters are those that are looked for.
const delimiters = ",;\t|"

// delimiterHint is the first line by which Excel is told a file's delimiter.
var delimiterHint = regexp.MustCompile(`^"?sep=([ -~\t])"?[\r\n]`)

// candidate is the start of a file as it reads with one delimiter.
type candidate struct {
	dialect
	// rows are those below the top.
	rows []header.Row
	// doubt is why the header is not certain.
	doubt error
}

// findDialect looks at the start of a file, which is all of it if isLast is set.
func findDialect(start []byte, isLast bool, settings tabular.Settings) (dialect, error) {
	base := syntax{quote: settings.Quote, escape: settings.Escape, newline: findNewline(start)}
	choices, firstLine := delimiters, int64(max(settings.Header, 1))
	if hint := delimiterHint.FindSubmatch(start); hint != nil {
		choices, firstLine = string(hint[1]), max(firstLine, 2)
	}
	if settings.Delimiter != 0 {
		choices = string(settings.Delimiter)
	}
	var candidates []candidate
	for _, delimiter := range []byte(choices) {
		base.delimiter = delimiter
		if len(choices) == 1 || delimiter == settings.UsualDelimiter || bytes.IndexByte(start, delimiter) >= 0 {
			candidates = append(candidates, try(start, isLast, base, firstLine, settings.Header))
		}
	}
	best, err := choose(candidates, settings.UsualDelimiter)
	return best.dialect, cmp.Or(err, best.doubt)
}

// findNewline returns '\r' for a file whose lines end with that alone.
func findNewline(start []byte) byte {
	firstLine, _, _ := bytes.Cut(start, []byte{'\n'})
	firstLine = bytes.TrimRight(firstLine, "\r")
	if at := bytes.IndexByte(firstLine, '\r'); at >= 0 && bytes.Count(firstLine[:at], []byte{'"'})%2 == 0 {
		return '\r'
	}
	return '\n'
}

// try reads the start of a file, from a given line on, with one syntax.
func try(start []byte, isLast bool, syntax syntax, firstLine int64, headerLine int) candidate {
	rows := sample(scanText(start, isLast, syntax), firstLine)
	c := candidate{dialect: dialect{syntax: syntax, hasHeader: headerLine != tabular.NoHeader}}
	if len(rows) == 0 {
		return c
	}
	at := 0
	if headerLine == 0 {
		at, c.doubt = header.Find(rows)
	}
	c.top, c.rows = rows[at], rows[at+1:]
	if !syntax.spaced && isSpaced(scanText(start, isLast, syntax), c.top.Line) {
		syntax.spaced = true
		return try(start, isLast, syntax, firstLine, headerLine)
	}
	c.matchWidthOfRows()
	return c
}

// matchWidthOfRows allows for a delimiter at the end of the header alone, or of every row alone.
func (c *candidate) matchWidthOfRows() {
	if len(c.rows) == 0 {
		return
	}
	width := len(c.rows[0].Cells)
	if slices.ContainsFunc(c.rows, func(r header.Row) bool { return len(r.Cells) != width || r.Extent() > c.width() }) {
		return
	}
	switch {
	case width > c.width() && len(c.rows) > 1:
		c.padding = width - c.width()
	case width < c.width() && width >= c.top.Extent() && c.hasHeader:
		c.top.Cells = c.top.Cells[:width]
	}
}

// sample returns the first rows that are not blank. It ends at an error, which the survey will meet again.
func sample(s *scanner, firstLine int64) (rows []header.Row) {
	if s.skipLines(firstLine) != nil {
		return nil
	}
	for afterBlank := false; len(rows) < header.SampleRows && s.next() == nil; {
		if s.isBlank() {
			afterBlank = true
			continue
		}
		row := header.Row{Line: s.line, AfterBlank: afterBlank, Cells: make([]header.Cell, len(s.fields))}
		for i, f := range s.fields {
			row.Cells[i] = header.NewCell(s.content(&s.record, f))
		}
		rows, afterBlank = append(rows, row), false
	}
	return rows
}

// isSpaced reports whether a space follows each delimiter on a line.
func isSpaced(s *scanner, line int64) bool {
	if s.skipLines(line) != nil || s.next() != nil || len(s.fields) < 2 || s.delimiter == ' ' {
		return false
	}
	return !slices.ContainsFunc(s.fields[1:], func(f field) bool { return f.quoted || !bytes.HasPrefix(s.written(f), []byte{' '}) })
}

// fit is the share of the rows that have as many fields as the top. A delimiter that does not split the top fits nothing.
func (c candidate) fit() float64 {
	if c.width() < 2 {
		return 0
	}
	fitting := 1
	for _, row := range c.rows {
		if len(row.Cells) == c.width()+c.padding {
			fitting++
		}
	}
	return float64(fitting) / float64(1+len(c.rows))
}

// hasRowAt reports whether the candidate reads a line as a whole row below its top.
func (c candidate) hasRowAt(line int64) bool {
	return c.width() > 1 && slices.ContainsFunc(c.rows, func(r header.Row) bool { return r.Line == line && len(r.Cells) == c.width() })
}

// choose returns the candidate whose rows fit its top best.
func choose(candidates []candidate, usual byte) (candidate, error) {
	// In "id,tags" above "1,a|b", the second line is not the header of a file with bars.
	all := slices.Clone(candidates)
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool {
		return slices.ContainsFunc(all, func(other candidate) bool { return other.doubt == nil && other.hasRowAt(c.top.Line) })
	})
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.fit(), a.fit()) })
	best := candidates[0]
	if best.fit() == 0 {
		return findSingleColumn(all, usual), nil
	}
	if len(candidates) == 1 || candidates[1].fit() < best.fit() {
		return best, nil
	}
	// Unlike the other delimiters, a tab is hardly ever part of a field.
	if at := slices.IndexFunc(candidates, func(c candidate) bool { return c.delimiter == '\t' && c.fit() == best.fit() }); at >= 0 {
		return candidates[at], nil
	}
	return best, fmt.Errorf("line %d: the fields could be separated by %q or by %q; set format.delimiter", best.top.Line, string(best.delimiter), string(candidates[1].delimiter))
}

// findSingleColumn chooses for a file whose top no delimiter splits.
func findSingleColumn(candidates []candidate, usual byte) candidate {
	at := slices.IndexFunc(candidates, func(c candidate) bool { return c.delimiter == usual })
	return candidates[max(at, 0)]
}
