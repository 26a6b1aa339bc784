package infer

import (
	"bytes"
	"time"
)

// isPlain reports whether a value that was just added is written as Postgres writes it. Separators and signs are left to Resolve.
func (c *Column) isPlain(text []byte) bool {
	switch {
	case c.families&moments != 0:
		return c.isPlainMoment(text)
	case c.families&numbers != 0 && c.point&isBigint != 0:
		return string(text) != "-0"
	case c.families&numbers != 0:
		return isPlainNumber(text)
	case c.families&times != 0:
		return isPlainClock(text)
	default:
		return string(text) == "true" || string(text) == "false"
	}
}

// isPlainNumber refuses 1e-07, .5, -0 and inf.
func isPlainNumber(text []byte) bool {
	if text[0] == '-' && len(bytes.Trim(text, "-0.")) == 0 {
		return false
	}
	size := bytes.TrimPrefix(text, []byte("-"))
	whole := countDigits(size)
	if whole == 0 {
		return string(size) == "NaN" || string(size) == "Infinity"
	}
	return whole == len(size) || size[whole] == '.' && whole+1+countDigits(size[whole+1:]) == len(size)
}

// isPlainMoment accepts 2024-03-25, 2024-03-25 17:05:09.25 and 2024-03-25 17:05:09+00.
func (c *Column) isPlainMoment(text []byte) bool {
	const dateSize = len(time.DateOnly)
	if len(text) < dateSize || text[4] != '-' || text[7] != '-' || twoDigits(text[5:])|twoDigits(text[8:]) < 0 {
		return false
	}
	if c.format != nil {
		// The format may have the day before the month.
		var iso, formatted moment
		if !iso.read(text) || !c.format.read(&formatted, text) || iso.dayFirst != formatted.dayFirst {
			return false
		}
	}
	if len(text) == dateSize {
		c.seen |= sawDateAlone
		return true
	}
	return text[dateSize] == ' ' && isPlainClock(bytes.TrimSuffix(text[dateSize+1:], []byte("+00")))
}

// isPlainClock accepts 17:05:09, and a fraction that does not end with a zero.
func isPlainClock(text []byte) bool {
	const size = len(time.TimeOnly)
	if len(text) < size || text[2] != ':' || text[5] != ':' || twoDigits(text[6:]) < 0 {
		return false
	}
	if len(text) == size {
		return true
	}
	fraction := text[size+1:]
	return text[size] == '.' && len(fraction) > 0 && countDigits(fraction) == len(fraction) && text[len(text)-1] != '0'
}
