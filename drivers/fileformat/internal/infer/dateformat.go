package infer

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/itchyny/timefmt-go"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

var (
	clockDirective = regexp.MustCompile(`%-?[HIklTRrXcs]`)
	zoneDirective  = regexp.MustCompile(`%:*[zs]`)
	zoneName       = regexp.MustCompile(`%Z`)
	// dateBeforeClock finds the date in a format such as "%d/%m/%Y %H:%M".
	dateBeforeClock = regexp.MustCompile(`^(.+?)[ ,T]+%-?[HIklTRrX]`)
)

// CheckDateFormat finds what is wrong with a format in strftime's notation.
func CheckDateFormat(format string) error {
	if zoneName.MatchString(format) {
		return fmt.Errorf("%q has %%Z, but the name of a zone does not tell its offset; use %%z", format)
	}
	sample := time.Date(2024, time.November, 23, 0, 0, 0, 0, time.UTC)
	if read, err := timefmt.Parse(timefmt.Format(sample, format), format); err != nil || !read.Equal(sample) {
		return fmt.Errorf(`%q does not spell a year, a month and a day; write it as strftime does, such as "%%d/%%m/%%Y"`, format)
	}
	return nil
}

// dateFormat reads dates in the spelling that the user gave.
type dateFormat struct {
	// withClock is the user's format if it has a time of day. date is the part of the format that spells the date.
	withClock, date string
	hasZone         bool
}

func newDateFormat(format string) *dateFormat {
	if !clockDirective.MatchString(format) {
		return &dateFormat{date: format}
	}
	f := &dateFormat{withClock: format, hasZone: zoneDirective.MatchString(format)}
	if match := dateBeforeClock.FindStringSubmatch(format); match != nil && CheckDateFormat(match[1]) == nil {
		f.date = match[1]
	}
	return f
}

// read accepts the format, the format's date with or without a time in a usual spelling, and ISO 8601.
func (f *dateFormat) read(m *moment, text []byte) bool {
	if t, ok := parse(text, f.withClock); ok && t.Nanosecond()%1000 == 0 {
		*m = moment{micros: pgcopy.Micros(t), orders: eitherOrder, hasClock: true, hasZone: f.hasZone}
		return true
	}
	date := text
	if colon := bytes.IndexByte(text, ':'); colon >= 0 {
		date = bytes.TrimRight(bytes.TrimRight(text[:colon], "0123456789"), ", T")
	}
	if t, ok := parse(date, f.date); ok {
		*m = moment{}
		return m.setDate(t.Year(), int(t.Month()), t.Day()) && m.readTime(text[len(date):])
	}
	return len(text) >= len(time.DateOnly) && text[4] == '-' && m.read(text)
}

// parse is timefmt.Parse, which alone would take the year 24 for %Y, and February 30 for a day in March.
func parse(text []byte, format string) (time.Time, bool) {
	if format == "" {
		return time.Time{}, false
	}
	t, err := timefmt.Parse(string(text), format)
	if err != nil || t.Year() < 1000 {
		return t, false
	}
	if t.Day() > 3 {
		return t, true
	}
	var written, respelled [64]byte
	return t, bytes.Equal(significant(append(written[:0], text...)), significant(timefmt.AppendFormat(respelled[:0], t, format)))
}

// significant keeps the digits from 1 to 9, which padding does not change.
func significant(text []byte) []byte {
	return slices.DeleteFunc(text, func(c byte) bool { return c < '1' || c > '9' })
}
