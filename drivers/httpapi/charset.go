package httpapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rowmill/rowmill/drivers/httpapi/client"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

// toUTF8 converts a reply's body from the encoding that it has. chosen is the dataset's format.encoding.
func toUTF8(reply *client.Reply, chosen string) error {
	name := charsetOf(reply, chosen)
	encoding, err := htmlindex.Get(name)
	switch {
	case encoding == unicode.UTF8:
		return nil
	case chosen == "" && isJSONInUTF8(reply.Body):
		// JSON is UTF-8 by its standard, and many servers label it with their default charset all the same.
		return nil
	case err != nil:
		return fmt.Errorf("the reply declares the charset %q, which is not known; set format.encoding to the one that it has", name)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), reply.Body)
	if err != nil {
		return err
	}
	// The decoder writes U+FFFD for bytes that it cannot read.
	if bytes.Count(text, []byte("\uFFFD")) > ownReplacements(reply.Body, name) {
		return fmt.Errorf("the reply has bytes that are not %s; set format.encoding to the encoding that it has", name)
	}
	reply.Body = text
	return nil
}

// charsetOf names a reply's encoding. A byte-order mark goes before the dataset's word, and that before the server's.
func charsetOf(reply *client.Reply, chosen string) string {
	_, parameters, _ := mime.ParseMediaType(reply.Header.Get("Content-Type"))
	declared := strings.ToLower(parameters["charset"])
	switch {
	case bytes.HasPrefix(reply.Body, []byte("\xff\xfe")), bytes.HasPrefix(reply.Body, []byte("\xfe\xff")):
		return "utf-16"
	case bytes.HasPrefix(reply.Body, []byte("\ufeff")):
		return "utf-8"
	case declared == "us-ascii", declared == "ascii":
		// The library takes these for windows-1252, in which any byte means something. UTF-8 covers ASCII too, and can be checked.
		return cmp.Or(chosen, "utf-8")
	default:
		return cmp.Or(chosen, declared, "utf-8")
	}
}

// isJSONInUTF8 reports whether a body is valid UTF-8, and one or more JSON objects or arrays.
func isJSONInUTF8(body []byte) bool {
	if !utf8.Valid(body) {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), rawjson.Lenient...)
	for {
		value, err := decoder.ReadValue()
		if err != nil {
			return errors.Is(err, io.EOF)
		}
		if kind := value.Kind(); kind != jsontext.KindBeginObject && kind != jsontext.KindBeginArray {
			return false
		}
	}
}

// ownReplacements counts how often a body itself spells U+FFFD, as only UTF-16 can.
func ownReplacements(body []byte, charset string) (count int) {
	if !strings.HasPrefix(strings.ToLower(charset), "utf-16") {
		return 0
	}
	for unit := range slices.Chunk(body, 2) {
		if string(unit) == "\xfd\xff" || string(unit) == "\xff\xfd" {
			count++
		}
	}
	return count
}
