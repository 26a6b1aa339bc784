package csvfile

import (
	"slices"
	"strconv"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/infer"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// reader is the second pass over a file.
type reader struct {
	*rows
	columns   []column
	unescaped []byte
}

func (r *reader) Next() (*tabular.Fault, error) {
	if err := r.nextRow(); err != nil || r.isWhole() {
		return nil, err
	}
	fault := r.fault()
	byField := fault.Values
	fault.Values = nil
	for _, c := range r.columns {
		if c.field < len(byField) {
			fault.Values = append(fault.Values, byField[c.field])
		}
	}
	for len(r.fields) < r.width {
		r.fields = append(r.fields, field{})
	}
	return fault, nil
}

func (r *reader) Place() string { return "line " + strconv.FormatInt(r.line, 10) }

func (r *reader) Encoder(position int, wanted pgcopy.Type) (tabular.Encoder, pgcopy.Type) {
	c := r.columns[position]
	encode, as := c.Encoder(wanted)
	if as == pgcopy.Text {
		return r.textEncoder(c), as
	}
	return r.typedEncoder(c.field, encode), as
}

func (r *reader) typedEncoder(position int, encode infer.Encoder) tabular.Encoder {
	return func(b *pgcopy.Buffer) {
		if text := r.written(r.fields[position]); r.isNullText(text) {
			b.Null()
		} else {
			encode(b, text)
		}
	}
}

func (r *reader) textEncoder(c column) tabular.Encoder {
	nulls := bareEmpty | bareMarker
	if !c.nulls.has(bareMarker) {
		nulls |= quotedMarker
	}
	if !c.nulls.has(bareEmpty) && slices.Contains(r.nulls, "") {
		nulls |= quotedEmpty
	}
	return func(b *pgcopy.Buffer) {
		f := r.fields[c.field]
		text := r.written(f)
		if r.isNullText(text) && nulls.has(nullOf(f)) {
			b.Null()
			return
		}
		if f.escaped {
			r.unescaped = r.unescape(r.unescaped[:0], text)
			text = r.unescaped
		}
		b.Text(text)
	}
}
