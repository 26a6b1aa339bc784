package binlog

import (
	"unicode/utf16"
	"unicode/utf8"
)

// Charset has the server's own UTF-8 for each character of a character set, by the character's bytes.
// Libraries differ from the server, and servers from each other, in hundreds of characters.
type Charset map[string]string

// transcoder appends text as UTF-8. It reports false for bytes that are no character.
type transcoder func(out, text []byte) ([]byte, bool)

// unicodeCharsets need no Charset. UTF-8 needs no transcoder either.
var unicodeCharsets = map[string]transcoder{
	"utf8": nil, "utf8mb3": nil, "utf8mb4": nil,
	"ucs2": codeUnits(2, bigEndian, false), "utf32": codeUnits(4, bigEndian, false),
	"utf16": codeUnits(2, bigEndian, true), "utf16le": codeUnits(2, littleEndian, true),
}

func codeUnits(size int, read func([]byte) uint64, hasPairs bool) transcoder {
	return func(out, text []byte) ([]byte, bool) {
		for ; len(text) >= size; text = text[size:] {
			r := rune(read(text[:size]))
			switch {
			case !utf16.IsSurrogate(r):
				out = utf8.AppendRune(out, r)
			case !hasPairs:
				// The server spells half a pair as if it were a character, which makes a bad value.
				out = append(out, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
			case len(text) >= 2*size:
				text = text[size:]
				out = utf8.AppendRune(out, utf16.DecodeRune(r, rune(read(text[:size]))))
			default:
				return out, false
			}
		}
		return out, len(text) == 0
	}
}

func (c Charset) transcoder(name string) transcoder {
	var single [256]string
	for i := range single {
		single[i] = c[string([]byte{byte(i)})]
	}
	return func(out, text []byte) ([]byte, bool) {
		const longest = 4
		for len(text) > 0 {
			character, size := single[text[0]], 1
			for character == "" && size < min(len(text), longest) {
				size++
				character = c[string(text[:size])]
			}
			switch {
			case len(character) == 1:
				out = append(out, character[0])
			case character != "":
				out = append(out, character...)
			case name == "gb18030" && size == longest && supplementary(text) >= 0x10000 && supplementary(text) <= utf8.MaxRune:
				out = utf8.AppendRune(out, supplementary(text))
			default:
				return out, false
			}
			text = text[size:]
		}
		return out, true
	}
}

// supplementary reads one of the million characters that GB 18030 has in Unicode's order.
func supplementary(v []byte) rune {
	return 0x10000 + (((rune(v[0])-0x90)*10+rune(v[1])-0x30)*126+rune(v[2])-0x81)*10 + rune(v[3]) - 0x30
}
