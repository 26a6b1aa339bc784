package fileformat

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// output is one column of the rows.
type output struct {
	encode tabular.Encoder
	// from is the position of the part's column that it reads, or absent or constant.
	from int
	// isText says that it takes any field as it is written.
	isText bool
}

const (
	absent   = -1
	constant = -2
)

// partRows is the second pass over one part.
type partRows struct {
	part    Part
	reader  tabular.Reader
	outputs []output
	private bool
	// rows and badRows count those that were read. They must come out as in the survey.
	rows, badRows int64
}

// fill appends rows until the buffer is full. After the last row it returns io.EOF.
func (p *partRows) fill(b *pgcopy.Buffer) error {
	for !b.Full() {
		fault, err := p.reader.Next()
		if errors.Is(err, io.EOF) && (p.rows != p.part.Rows || p.badRows != p.part.BadRows) {
			return tabular.ErrChanged
		}
		if err != nil {
			return err
		}
		p.rows++
		badBefore := len(b.BadValues)
		b.StartRow(len(p.outputs))
		if fault == nil {
			for _, out := range p.outputs {
				out.encode(b)
			}
		} else {
			p.appendBadRow(b, fault)
		}
		b.EndRow()
		if len(b.BadValues) > badBefore {
			p.addPlace(b.BadValues[badBefore:])
		}
	}
	return nil
}

// appendBadRow makes each of a row's values a bad one, so that the row stays bad whichever columns the dataset loads.
func (p *partRows) appendBadRow(b *pgcopy.Buffer, fault *tabular.Fault) {
	p.badRows++
	for _, out := range p.outputs {
		if out.from == constant {
			out.encode(b)
			continue
		}
		bad := pgcopy.BadValue{Offset: len(b.Data), Reason: fault.Reason, Unmendable: !fault.Mendable || p.private}
		hasValue := out.from >= 0 && out.from < len(fault.Values)
		if p.private {
			// A text, or any field but the first, may have taken in the value of a column that the dataset hides.
			bad.Value, hasValue = drivers.NotShown, hasValue && out.from == 0 && !out.isText
		} else if hasValue {
			bad.Value = fault.Values[out.from]
		}
		badBefore := len(b.BadValues)
		if hasValue {
			out.encode(b)
		} else {
			b.Null()
		}
		b.BadValues = append(b.BadValues[:badBefore], bad)
	}
}

// addPlace adds the file and the line to the reasons of a row's bad values, and the key that settles bytes which are not text.
func (p *partRows) addPlace(badValues []pgcopy.BadValue) {
	place := fmt.Sprintf(" (file %q, %s)", p.part.Name, p.reader.Place())
	hasEncoding := slices.Contains(formats[p.part.Dialect.Type].keys, "encoding")
	for i, bad := range badValues {
		if hasEncoding && !utf8.ValidString(bad.Value) {
			badValues[i].Reason += "; " + tabular.SetEncoding
		}
		badValues[i].Reason += place
	}
}
