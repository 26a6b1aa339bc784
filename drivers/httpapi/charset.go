package httpapi

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/rowmill/rowmill/drivers/charset"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

// toUTF8 converts a reply's body from the encoding that it has. A byte-order mark goes
// before chosen, which is the dataset's format.encoding, and that before the server's word.
func toUTF8(reply *client.Reply, chosen string) error {
	_, parameters, _ := mime.ParseMediaType(reply.Header.Get("Content-Type"))
	name := cmp.Or(charset.Marked(reply.Body), chosen, parameters["charset"])
	encoding, err := charset.Named(name)
	switch {
	case reply.MarkedUTF8, encoding == unicode.UTF8:
		return nil
	case chosen == "" && isJSONInUTF8(reply.Body):
		// JSON is UTF-8 by its standard, and many servers label it with their default charset all the same.
		return nil
	case chosen == "" && strings.EqualFold(name, "utf-16"):
		return errors.New(`the reply declares UTF-16, but has no byte-order mark; set format.encoding to "utf-16le" or "utf-16be"`)
	case err != nil:
		return fmt.Errorf("the reply declares the charset %q, which is not known; set format.encoding to the one that it has", name)
	}
	decoded, err := charset.NewReader(bytes.NewReader(reply.Body), encoding)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(decoded)
	if err != nil {
		return err
	}
	if !utf8.Valid(text) {
		return fmt.Errorf("the reply has bytes that are not %s; set format.encoding to the encoding that it has", name)
	}
	reply.Body = text
	return nil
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
