package csvfile

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// syntax is how text is cut into records and fields.
type syntax struct {
	delimiter byte
	// quote is zero if fields are never enclosed. escape is the quote itself if that is doubled inside a field.
	quote, escape byte
	// newline is '\n', which any number of '\r' may stand before, or '\r'.
	newline byte
	// spaced says that a space follows each delimiter.
	spaced bool
}

// field locates a field in its record's text, without the quotes around it.
type field struct {
	start, end int32
	quoted     bool
	// escaped says that the text has escapes to be undone.
	escaped bool
}

// record is one row of a file, which may take several lines.
type record struct {
	// text is without its line ending.
	text   []byte
	fields []field
	// line is the number of its first line, and lines how many it takes.
	line, lines int64
	// strayQuote says that a quoted field is followed by something other than a delimiter. That field then takes the rest of the line.
	strayQuote bool
}

// maxFields bounds the memory that a record takes. Its last field takes in all further ones.
const maxFields = 4096

// cut reads the record at the start of a text, and returns how many bytes it takes. It returns 0 if the record does not end within the text.
// The last record of a file needs no line ending, but its quotes must be closed.
func (s *syntax) cut(r *record, text []byte, isLast bool) int {
	r.fields, r.lines, r.strayQuote = r.fields[:0], 1, false
	end, size := s.endOfLine(text, 0, isLast)
	if size == 0 {
		return 0
	}
	if s.spaced || end > maxFields || s.quote != 0 && bytes.IndexByte(text[:end], s.quote) >= 0 {
		return s.cutQuoted(r, text, end, size, isLast)
	}
	r.text = text[:end]
	r.fields = split(r.fields, r.text, s.delimiter)
	return size
}

// endOfLine returns where the line that holds an offset ends, before and after its line ending. Both are 0 if the text ends first.
func (s *syntax) endOfLine(text []byte, from int, isLast bool) (end, next int) {
	switch at := bytes.IndexByte(text[from:], s.newline); {
	case at >= 0:
		end, next = from+at, from+at+1
	case isLast:
		end, next = len(text), len(text)
	}
	for end > from && text[end-1] == '\r' {
		end--
	}
	return end, next
}

// split cuts a line that has no quotes. It looks at eight bytes at a time.
func split(fields []field, line []byte, delimiter byte) []field {
	const ones, lows = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	pattern := ones * uint64(delimiter)
	start, at := 0, 0
	for ; at+8 <= len(line); at += 8 {
		// A byte of differences is zero at a delimiter, and only there does a byte of matches get its top bit.
		differences := binary.LittleEndian.Uint64(line[at:]) ^ pattern
		for matches := ^(differences&lows + lows | differences | lows); matches != 0; matches &= matches - 1 {
			end := at + bits.TrailingZeros64(matches)>>3
			fields = append(fields, field{start: int32(start), end: int32(end)})
			start = end + 1
		}
	}
	for ; at < len(line); at++ {
		if line[at] == delimiter {
			fields = append(fields, field{start: int32(start), end: int32(at)})
			start = at + 1
		}
	}
	return append(fields, field{start: int32(start), end: int32(len(line))})
}

// cutQuoted is cut for any record. It is given the end of the first line.
func (s *syntax) cutQuoted(r *record, text []byte, end, size int, isLast bool) int {
	for at := 0; ; at++ {
		if s.spaced && at > 0 && at < end && text[at] == ' ' {
			at++
		}
		f := field{start: int32(at), end: int32(end)}
		switch {
		case len(r.fields) == maxFields:
			at = end
		case at < end && text[at] == s.quote && s.quote != 0:
			closing, escaped := s.closingQuote(text, at+1)
			if closing < 0 {
				return 0
			}
			if closing >= end {
				r.lines += int64(bytes.Count(text[end:closing], []byte{s.newline}))
				if end, size = s.endOfLine(text, closing, isLast); size == 0 {
					return 0
				}
			}
			at = closing + 1
			for at < end && text[at] == ' ' && s.delimiter != ' ' {
				at++
			}
			if at < end && text[at] != s.delimiter {
				r.strayQuote, f.end, at = true, int32(end), end
			} else {
				f = field{start: f.start + 1, end: int32(closing), quoted: true, escaped: escaped}
			}
		default:
			if length := bytes.IndexByte(text[at:end], s.delimiter); length >= 0 {
				f.end = int32(at + length)
			}
			at = int(f.end)
		}
		r.fields = append(r.fields, f)
		if at == end {
			r.text = text[:end]
			return size
		}
	}
}

// closingQuote finds the end of a quoted field whose content starts at an offset. It returns -1 if the text ends first.
func (s *syntax) closingQuote(text []byte, at int) (closing int, escaped bool) {
	if s.escape != s.quote {
		for ; at < len(text); at++ {
			switch text[at] {
			case s.quote:
				return at, escaped
			case s.escape:
				at, escaped = at+1, true
			}
		}
		return -1, false
	}
	for {
		length := bytes.IndexByte(text[at:], s.quote)
		if length < 0 {
			return -1, false
		}
		at += length
		if at+1 == len(text) || text[at+1] != s.quote {
			return at, escaped
		}
		at, escaped = at+2, true
	}
}

// unescape appends the content of a field that has escapes.
func (s *syntax) unescape(content, written []byte) []byte {
	for {
		at := bytes.IndexByte(written, s.escape)
		if at < 0 || at+1 == len(written) {
			return append(content, written...)
		}
		content = append(content, written[:at]...)
		if next := written[at+1]; next != s.quote && next != s.escape {
			content = append(content, s.escape)
		}
		content, written = append(content, written[at+1]), written[at+2:]
	}
}

// written is the text of a field, with any escapes.
func (r *record) written(f field) []byte { return r.text[f.start:f.end] }

// content is the text of a field, with its escapes undone.
func (s *syntax) content(r *record, f field) string {
	if f.escaped {
		return string(s.unescape(nil, r.written(f)))
	}
	return string(r.written(f))
}

// isBlank reports whether the record has nothing but delimiters and spaces, as a spreadsheet writes an empty row.
func (r *record) isBlank() bool {
	for _, f := range r.fields {
		if f.quoted && len(r.fields) == 1 {
			return false
		}
		for _, c := range r.written(f) {
			// 0x1a ends a file from DOS.
			if c != ' ' && c != '\t' && c != 0x1a {
				return false
			}
		}
	}
	return true
}
