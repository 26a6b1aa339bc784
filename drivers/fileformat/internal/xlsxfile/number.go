package xlsxfile

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

const (
	millisPerDay = 24 * 60 * 60 * 1000
	// falseLeapDay is the number of February 29, 1900, which spreadsheets count though it never was.
	falseLeapDay = 60
	// tooLate is the number of the first day of the year 10000.
	tooLate = 2_958_466
)

var (
	epoch1900 = time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	epoch1904 = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// speller writes the number in a cell as a delimited file would have it.
type speller struct {
	is1904 bool
	// decimalComma says that the numbers which the sheet has as text have one, so that these must too.
	decimalComma bool
}

// appendNumber returns a reason that completes "the value ..." if it cannot write the number.
func (s speller) appendNumber(text, stored []byte, st style) (_ []byte, problem string) {
	isWhole := len(bytes.TrimLeft(stored, "0123456789")) == 0
	if isWhole && !st.hasDate && !st.hasClock {
		for range st.digits - len(stored) {
			text = append(text, '0')
		}
		return append(text, stored...), ""
	}
	number, err := strconv.ParseFloat(string(stored), 64)
	switch {
	case err != nil:
		return append(text, stored...), "is not a number, though its cell says so"
	case st.hasDate || st.hasClock:
		if text, ok := s.appendMoment(text, number, st); ok {
			return text, ""
		}
		return append(text, stored...), "has the format of a date or a time, but stands for none"
	}
	start := len(text)
	// A cell holds a binary float, which a file spells with up to 17 digits: 0.1 may be 0.10000000000000001.
	text = pgcopy.AppendFloat(text, number, 64)
	if point := bytes.IndexByte(text[start:], '.'); point >= 0 && s.decimalComma {
		text[start+point] = ','
	}
	return text, ""
}

// appendMoment writes a count of days as a date, a time or both. A spreadsheet keeps time to the millisecond.
func (s speller) appendMoment(text []byte, serial float64, st style) (_ []byte, ok bool) {
	if !(math.Abs(serial) < tooLate) {
		return text, false
	}
	millis := int64(math.Round(serial * millisPerDay))
	// Day 0 is a date only if days are counted from 1904.
	isClockOnly := millis >= 0 && millis < millisPerDay && st.hasClock && (!st.hasDate || !s.is1904)
	if st.elapsed || isClockOnly || !st.hasDate && millis < 0 {
		return appendDuration(text, millis), true
	}
	epoch := epoch1904
	if !s.is1904 {
		switch day := math.Floor(serial); {
		case day == 0 || day == falseLeapDay:
			return text, false
		case day > 0 && day < falseLeapDay:
			millis += millisPerDay
		}
		epoch = epoch1900
	}
	at, layout := time.UnixMilli(epoch.UnixMilli()+millis).UTC(), time.DateOnly
	if st.hasClock || millis%millisPerDay != 0 {
		layout = time.DateTime + ".999"
	}
	if at.Year() < 1 || at.Year() > 9999 {
		return text, false
	}
	return at.AppendFormat(text, layout), true
}

func appendDuration(text []byte, millis int64) []byte {
	if millis < 0 {
		text, millis = append(text, '-'), -millis
	}
	text = fmt.Appendf(text, "%02d", millis/3_600_000)
	return time.UnixMilli(millis).UTC().AppendFormat(text, ":04:05.999")
}
