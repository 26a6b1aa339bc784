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
	// hasUsualSign is a number that has no sign, or a hyphen before it.
	hasUsualSign

	isPlainInteger = isNumber | isUngrouped | isBigint | hasUsualSign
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

// minusSign is the character that typesetting has for it.
const minusSign = "\u2212"

// readNumber tells what a text is with the given decimal mark, and whether the mark is in it.
func readNumber(text []byte, mark byte) (found notation, hasMark bool) {
	size, negative := cutSign(text)
	found, hasMark = readSize(size, mark)
	switch {
	case found == 0, negative && bytes.EqualFold(size, []byte("nan")):
		return 0, false
	case !negative || text[0] == '-':
		found |= hasUsualSign
	case !hasMark && !bytes.HasPrefix(text, []byte(minusSign)):
		// Without a fraction, "(1)" and "1-" are more likely a note or a part of a code.
		return 0, false
	}
	if found&isBigint == 0 && !hasMark && fitsBigint(text) {
		found |= isBigint
	}
	return found, hasMark
}

// cutSign takes off a minus sign, or what accounts have for one: a hyphen after the number, or brackets around it.
func cutSign(text []byte) (size []byte, negative bool) {
	last := len(text) - 1
	switch {
	case last < 1:
		return text, false
	case text[0] == '-':
		return text[1:], true
	case text[last] == '-':
		return text[:last], true
	case text[0] == '(' && text[last] == ')':
		return text[1:last], true
	case text[0] == minusSign[0]:
		return bytes.CutPrefix(text, []byte(minusSign))
	}
	return text, false
}

// readSize is readNumber for a text without a sign. It takes a number of more than safeDigits for no bigint.
func readSize(text []byte, mark byte) (found notation, hasMark bool) {
	rest := text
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
		if digits <= safeDigits {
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

// isSpecial reports whether a text without a sign is an infinity, or what programs write for "not a number".
func isSpecial(text []byte) bool {
	switch string(text) {
	case "NaN", "nan", "Infinity", "infinity", "Inf", "inf":
		return true
	}
	return false
}

// appendPlain appends a number as Postgres reads it: with a decimal point, its sign first and no separators.
func appendPlain(plain, number []byte, mark byte) []byte {
	size, negative := cutSign(trim(number))
	if negative {
		plain = append(plain, '-')
	}
	for _, c := range size {
		switch {
		case c == mark:
			plain = append(plain, '.')
		case c != '.' && c != ',' && c != ' ' && c != '\'' && c < 0x80:
			plain = append(plain, c)
		}
	}
	return plain
}
