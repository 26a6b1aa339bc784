package binlog

import "strconv"

// A decimal is stored in groups of nine digits, each in four bytes. The digits that are left over at either end take fewer.
const groupDigits, groupSize = 9, 4

var leftoverSizes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func decimalSize(precision, scale int) (size int, ok bool) {
	if precision == 0 || scale > precision {
		return 0, false
	}
	for _, digits := range [2]int{precision - scale, scale} {
		size += digits/groupDigits*groupSize + leftoverSizes[digits%groupDigits]
	}
	return size, true
}

// appendDecimal appends the text of a value that has decimalSize bytes.
func appendDecimal(text, v []byte, precision, scale int) []byte {
	// The first bit is set unless the number is negative, and all the bits of a negative one are inverted.
	var invert uint64
	if v[0]&0x80 == 0 {
		text, invert = append(text, '-'), ^uint64(0)
	}
	sign := uint64(0x80)
	group := func(digits int) uint64 {
		size := leftoverSizes[digits]
		n := (bigEndian(v[:size]) ^ sign<<(8*size-8) ^ invert) & (1<<(8*size) - 1)
		v, sign = v[size:], 0
		return n
	}
	start := len(text)
	for left := precision - scale; left > 0; {
		digits := (left-1)%groupDigits + 1
		if n := group(digits); len(text) > start {
			text = appendPadded(text, n, digits)
		} else if n > 0 {
			text = strconv.AppendUint(text, n, 10)
		}
		left -= digits
	}
	if len(text) == start {
		text = append(text, '0')
	}
	if scale > 0 {
		text = append(text, '.')
	}
	for left := scale; left > 0; left -= groupDigits {
		digits := min(left, groupDigits)
		text = appendPadded(text, group(digits), digits)
	}
	return text
}

// appendPadded appends so many of a number's last digits, which is at most nine.
func appendPadded(text []byte, n uint64, digits int) []byte {
	text = append(text, "000000000"[:digits]...)
	for i := len(text) - 1; i >= len(text)-digits; i-- {
		text[i], n = '0'+byte(n%10), n/10
	}
	return text
}
