package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/document"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

// Records are the records of one read.
type Records struct {
	*document.Spool
	secrets *client.Secrets
	// known are the columns of the dataset's last refresh.
	known []drivers.Column
	// private says that the dataset skips or masks columns. A program may rename any field, so no part of a reply is then quoted.
	private bool
	// identifies is the Identifies of the query.
	identifies drivers.ColumnTest
	// parentColumns are those that each record gets from its parent.
	parentColumns []drivers.Column
	// key is nil unless the dataset has one.
	key *document.Key

	// mu is held while a page is taken. It guards the Spool, and all that follows.
	mu sync.Mutex
	// parent is that of the page at hand, if it has one. Its Row starts with the values of parentColumns.
	parent drivers.Parent
	// tables, unless nil, has the records in place of the Spool.
	tables *tablePages
	// hasTable and hasJSON say in which formats records have come.
	hasTable, hasJSON bool
	// first is used only if there are no known columns.
	first firstLoad
	// digest covers the records of the page at hand.
	digest  maphash.Hash
	input   bytes.Buffer
	decoder jsontext.Decoder
	name    []byte
}

func (s *source) newRecords(query drivers.Query) *Records {
	return &Records{Spool: document.NewSpool(), secrets: s.client.Secrets, known: query.Known, private: query.HasPrivateValues(), identifies: query.Identifies}
}

// Discard frees the temporary files, except one that rows have taken over.
func (r *Records) Discard() {
	r.Spool.Discard()
	if r.tables != nil {
		_ = r.tables.file.Close() // Nothing in it is needed any more.
	}
}

// Len counts the records.
func (r *Records) Len() int64 {
	if r.tables != nil {
		return r.Spool.Len() + r.tables.rows
	}
	return r.Spool.Len()
}

// reached reports whether there are as many records as a query's Limit asks for.
func (r *Records) reached(limit int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return limit > 0 && r.Len() >= limit
}

// Add adds a JSON object's members to the record under way, and ends it. It
// leaves out those for which skip, unless nil, returns true.
func (r *Records) Add(record []byte, skip func(name []byte) bool) error {
	r.Note(record)
	r.input = *bytes.NewBuffer(record)
	r.decoder.Reset(&r.input, rawjson.Lenient...)
	return r.add(&r.decoder, skip)
}

// Note tells of a record that is written field by field, so that a repeated page is still recognised.
func (r *Records) Note(record []byte) { r.digest.Write(record) }

// add is Add for the decoder's next value.
func (r *Records) add(decoder *jsontext.Decoder, skip func(name []byte) bool) error {
	if decoder.PeekKind() != '{' {
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		return fmt.Errorf("record %d is not a JSON object but %s; records must yield objects, as \".data[] | {value: .}\" does", r.Len()+1, r.Quote(value))
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() != '}' {
		name, err := r.readName(decoder)
		if err != nil {
			return err
		}
		if err := r.checkName(name); err != nil {
			return err
		}
		var field *document.Field
		if skip == nil || !skip(name) {
			field = r.Field(name)
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if field != nil {
			field.JSON(value)
		}
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	return r.EndRecord()
}

// addOneOrMany adds the decoder's next value, which is a record or an array of them.
func (r *Records) addOneOrMany(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return r.add(decoder, nil)
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() != ']' {
		if err := r.add(decoder, nil); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

// readName returns a member's name, which is valid until the decoder is next used.
func (r *Records) readName(decoder *jsontext.Decoder) ([]byte, error) {
	quoted, err := decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	r.name, err = jsontext.AppendUnquote(r.name[:0], quoted)
	return r.name, err
}

// Parse returns a reply's JSON, for a Preset's walk. It fails if the reply reports an error in a common way.
func (r *Records) Parse(reply *client.Reply) (rawjson.Value, error) {
	if err := toUTF8(reply, ""); err != nil {
		return rawjson.Value{}, err
	}
	body, err := r.parse(reply, nil)
	if err == nil && reportsError(body, nil) {
		return body, r.reportedError(body)
	}
	return body, err
}

func (r *Records) parse(reply *client.Reply, stream *rawjson.Stream) (rawjson.Value, error) {
	body, err := rawjson.Parse(reply.Body, stream)
	if _, isSyntax := errors.AsType[*jsontext.SyntacticError](err); isSyntax || errors.Is(err, io.EOF) {
		return body, r.Unexpected(reply, malformed(reply, err))
	}
	return body, err
}

// Peek returns a reply's JSON, if it has any, for a Preset's Diagnose. It spares
// a result the work: a successful reply is read only if it mentions an error.
func Peek(reply *client.Reply) rawjson.Value {
	if reply.Status < 300 && !bytes.Contains(reply.Body, []byte(`"error`)) {
		return rawjson.Value{}
	}
	body, _ := rawjson.Parse(reply.Body, nil)
	return body
}

// Unexpected adds the start of a reply to an error about its form.
func (r *Records) Unexpected(reply *client.Reply, err error) error {
	if len(reply.Body) == 0 {
		return err
	}
	return fmt.Errorf("%w; the API sent %s", err, r.Quote(reply.Body))
}

// Quote is the start of some part of a reply, for an error.
func (r *Records) Quote(text []byte) string {
	if r.private {
		return drivers.NotShown
	}
	return r.secrets.Excerpt(string(text))
}

var errNotJSON = errors.New("the reply is not JSON")

// malformed words a syntax error for the user, and passes other errors on.
func malformed(reply *client.Reply, err error) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case len(bytes.TrimSpace(reply.Body)) == 0:
		return drivers.Retryable(errors.New("the reply is empty, where JSON was expected"))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return drivers.Retryable(fmt.Errorf("the reply's JSON is cut short after %d bytes", len(reply.Body)))
	case isSyntax:
		return fmt.Errorf("%w (at byte %d: %w)", errNotJSON, syntax.ByteOffset, syntax.Err)
	default:
		return err
	}
}
