package statuspage

import (
	"html/template"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

var formats = template.FuncMap{
	"count":    count,
	"took":     took,
	"instant":  instant,
	"relative": relative,
	"brief":    brief,
	"phrases":  phrases,
	"join":     strings.Join,
	"seconds":  func(n float64) string { return took(time.Duration(n * float64(time.Second))) },
	"text":     orEmpty,
	"bytes":    func(n int64) string { return humanize.Bytes(uint64(n)) },
	"percent":  func(n float64) string { return strconv.FormatFloat(n, 'f', 2, 64) + "%" },
	"iso":      func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
}

func count(n int64) string { return humanize.Comma(n) }

func instant(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

func took(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

func relative(t time.Time) string {
	if time.Until(t) >= time.Second {
		return "in " + humanize.RelTime(t, time.Now(), "", "")
	}
	return humanize.Time(t)
}

// brief cuts text to at most "most" characters, so that a list stays small however long its errors and cursors are.
func brief(most int, text string) string {
	characters := 0
	for at := range text {
		if characters++; characters > most {
			return text[:at] + "…"
		}
	}
	return text
}

// phrase is a part of a health's detail: either prose, or a command to copy.
type phrase struct {
	Text      string
	IsCommand bool
}

var quotedCommand = regexp.MustCompile(`"(rowmill [^"]*)"`)

// phrases splits a health's detail at the commands that it quotes.
func phrases(advice string) (split []phrase) {
	var from int
	for _, at := range quotedCommand.FindAllStringSubmatchIndex(advice, -1) {
		split = append(split, phrase{Text: advice[from:at[0]]}, phrase{Text: advice[at[2]:at[3]], IsCommand: true})
		from = at[1]
	}
	return append(split, phrase{Text: advice[from:]})
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
