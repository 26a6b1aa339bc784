package charset_test

import (
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rowmill/rowmill/drivers/charset"
)

func TestTextIsExactOrInvalid(t *testing.T) {
	const invalid = "invalid"
	for _, c := range []struct{ name, encoded, want string }{
		{"", "", ""},
		{"", "\ufeffZoë", "Zoë"},
		{"", "Zo\xeb", invalid},
		{"US-ASCII", "Zoë", "Zoë"},
		{"ANSI_X3.4-1968", "Zoë", "Zoë"},
		{"ascii", "Zo\xeb", invalid},
		{"latin1", "Zo\xeb", "Zoë"},
		{"latin1", "\ufeffZoë", "Zoë"},
		{"shift_jis", "a\xffb", invalid},
		{"", "\xff\xfea\x00\xfd\xff", "a\ufffd"},
		{"", "\xfe\xff\x00a\xd8\x3d\xde\x00", "a😀"},
		{"", "\xff\xfe\x3d\xd8a\x00", invalid},
		{"utf-16be", "\xff\xfd\xde\x00", invalid},
		{"utf-16le", "a\x00b", invalid},
		{"gb18030", "a\x84\x31\xa4\x37", "a\ufffd"},
		{"gb18030", "a\xff", invalid},
	} {
		encoding, err := charset.Named(c.name)
		if err != nil {
			t.Fatal(err)
		}
		reader, err := charset.NewReader(strings.NewReader(c.encoded), encoding)
		if err != nil {
			t.Fatal(err)
		}
		text, err := io.ReadAll(reader)
		if !utf8.Valid(text) {
			text = []byte(invalid)
		}
		if err != nil || string(text) != c.want {
			t.Errorf("%q in %q gave %q and %v, want %q", c.encoded, c.name, text, err, c.want)
		}
	}
}
