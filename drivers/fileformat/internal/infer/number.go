package infer

import (
	"bytes"
	"math"
	"strconv"
)

const (
	// safeDigits is how many digits a bigint always holds.
	safeDigits = 18
	// maxNumberSize and maxExponentDigits keep a number far inside what a numeric holds.
	maxNumberSize     = 1000
	maxExponentDigits = 3
)

// notation is what a text is when one mark, a point or a comma, is taken for the decimal mark.
type notation uint8

const (
	// isNumber is a number, perhaps with its digits in groups, as in 1,234.50.
	isNumber notation = 1 << iota
	// isUngrouped is a number whose digits are not in groups.
	isUngrouped
	// isBigint is a number that has no fraction, and that a bigint holds.
	isBigint

	isPlainInteger = isNumber | isUngrouped | isBigint
)

// shortInteger reads a number of up to safeDigits digits. It refuses one with a leading zero, which an integer would lose.
func shortInteger(text []byte) (n int64, ok bool) {
	digits := text
	if len(digits) > 0 && digits[0] == '-' {
		digits = digits[1:]
	}
	if len(digits) == 0 || len(digits) > safeDigits || digits[0] == '0' && len(digits) > 1 {
		return 0, false
	}
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	if len(digits) < len(text) {
		n = -n
	}
	return n, true
}

// readNumber tells what a text is with the given decimal mark, and whether the mark is in it.
func readNumber(text []byte, mark byte) (found notation, hasMark bool) {
	rest := text
	if len(rest) > 0 && rest[0] == '-' {
		rest = rest[1:]
	}
	digits := countDigits(rest)
	if len(rest) == 0 || len(rest) > maxNumberSize || rest[0] == '0' && digits > 1 {
		return 0, false
	}
	found = isNumber | isUngrouped
	mayBeGrouped := digits >= 1 && digits <= 3 && rest[0] != '0'
	rest = rest[digits:]
	if mayBeGrouped && len(rest) > 0 && rest[0] != mark {
		if size, grouped := readGroups(rest); size > 0 {
			found, digits, rest = isNumber, digits+grouped, rest[size:]
		}
	}
	if len(rest) == 0 {
		if digits <= safeDigits || fitsBigint(text) {
			found |= isBigint
		}
		return found, false
	}
	if rest[0] == mark {
		fraction := countDigits(rest[1:])
		if fraction == 0 {
			return 0, false
		}
		digits, rest, hasMark = digits+fraction, rest[1+fraction:], true
	}
	if len(rest) == 0 || digits > 0 && isExponent(rest, hasMark) || isSpecial(text) {
		return found, hasMark
	}
	return 0, false
}

func countDigits(text []byte) int {
	for i, c := range text {
		if c-'0' > 9 {
			return i
		}
	}
	return len(text)
}

// separators may stand between groups of digits. The last two are the no-break spaces.
var separators = [][]byte{{','}, {'.'}, {' '}, {'\''}, []byte("’"), []byte("\u00a0"), []byte("\u202f")}

// readGroups measures the groups of three digits at the start of a text, as in ",234,567".
func readGroups(text []byte) (size, digits int) {
	if len(text) < len(",000") {
		return 0, 0
	}
	for _, separator := range separators {
		for len(text) > size && text[size] == separator[0] && bytes.HasPrefix(text[size:], separator) && countDigits(text[size+len(separator):]) == 3 {
			size, digits = size+len(separator)+3, digits+3
		}
		if size > 0 {
			break
		}
	}
	return size, digits
}

func fitsBigint(text []byte) bool {
	if len(text) > len(strconv.Itoa(math.MinInt64)) {
		return false
	}
	_, err := strconv.ParseInt(string(text), 10, 64)
	return err == nil
}

// isExponent accepts the ends of 1e-07 and 1.5E10. It refuses that of 12E3, which is as likely to be a code.
func isExponent(text []byte, afterFraction bool) bool {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return false
	}
	digits := text[1:]
	if digits[0] == '+' || digits[0] == '-' {
		digits = digits[1:]
	} else if !afterFraction {
		return false
	}
	return len(digits) >= 1 && len(digits) <= maxExponentDigits && countDigits(digits) == len(digits)
}

func isSpecial(text []byte) bool {
	return string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
}

// appendPlain appends a number with a decimal point and without separators.
func appendPlain(plain, number []byte, mark byte) []byte {
	for _, c := range number {
		switch {
		case c == mark:
			plain = append(plain, '.')
		case c != '.' && c != ',' && c != ' ' && c != '\'' && c < 0x80:
			plain = append(plain, c)
		}
	}
	return plain
}
