package postgres

import (
	"io"
	"math"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/pgstream"
)

type rows struct {
	conn      *conn
	stream    *pgstream.Stream
	columns   []drivers.Column
	whole     bool
	checks    valueChecks
	unchecked pgcopy.Buffer
}

func newRows(c *conn, stream *pgstream.Stream, columns []drivers.Column) *rows {
	return &rows{conn: c, stream: stream, columns: columns, checks: c.checksOf(columns)}
}

// valueChecks has, for each column, what appends its values. It is nil unless one of them can hold what the warehouse cannot.
type valueChecks []func(*pgcopy.Buffer, []byte)

func (c *conn) checksOf(columns []drivers.Column) (all valueChecks) {
	endlessIntervals := c.majorVersion() >= 17
	for i, column := range columns {
		var check func(*pgcopy.Buffer, []byte)
		element, isArray := strings.CutSuffix(string(column.Type), "[]")
		switch t := pgcopy.Type(element); {
		case c.rawBytes && (t.IsText() || t == pgcopy.JSON || t == pgcopy.JSONB || t == "xml"):
			check = (*pgcopy.Buffer).Text
		case endlessIntervals && t == pgcopy.Interval:
			check = finiteInterval
		case c.charset != nil:
			check = c.charset.converter(t)
		}
		if check == nil {
			continue
		}
		if isArray {
			check = eachElement(check)
		}
		if all == nil {
			all = slices.Repeat(valueChecks{(*pgcopy.Buffer).Raw}, len(columns))
		}
		all[i] = check
	}
	return all
}

// finiteInterval refuses an infinite interval, which a warehouse before Postgres 17 would take for 178 million years.
func finiteInterval(buffer *pgcopy.Buffer, value []byte) {
	switch micros, rest := pgcopy.Integer(value[:8]), string(value[8:]); {
	case micros == math.MaxInt64 && rest == "\x7f\xff\xff\xff\x7f\xff\xff\xff":
		buffer.Bad("is an infinite interval", "infinity")
	case micros == math.MinInt64 && rest == "\x80\x00\x00\x00\x80\x00\x00\x00":
		buffer.Bad("is an infinite interval", "-infinity")
	default:
		buffer.Raw(value)
	}
}

// eachElement passes an array's elements through a check. A bad value in any of them makes one of the array.
func eachElement(check func(*pgcopy.Buffer, []byte)) func(*pgcopy.Buffer, []byte) {
	var checked pgcopy.Buffer
	return func(buffer *pgcopy.Buffer, array []byte) {
		// The header has three words, the first of which counts the dimensions, and two more for each of those.
		offset := 12 + 8*int(pgcopy.Integer(array[:4]))
		checked.Reset()
		checked.Data = append(checked.Data, array[:offset]...)
		for offset < len(array) && len(checked.BadValues) == 0 {
			var element []byte
			if element, offset = pgcopy.Row(array).At(offset); element == nil {
				checked.Null()
			} else {
				check(&checked, element)
			}
		}
		if len(checked.BadValues) > 0 {
			buffer.Bad("has an element that "+checked.BadValues[0].Reason, checked.BadValues[0].Value)
			return
		}
		buffer.Raw(checked.Data)
	}
}

func (r *rows) Columns() []drivers.Column { return r.columns }

func (r *rows) Next(buffer *pgcopy.Buffer) (err error) {
	if r.checks == nil {
		err = r.stream.Next(buffer)
	} else {
		r.unchecked.Reset()
		err = r.stream.Next(&r.unchecked)
		r.checks.apply(buffer, &r.unchecked)
	}
	r.conn.charset.repair(err)
	r.whole = err == io.EOF //nolint:errorlint // Only a bare io.EOF ends a result.
	return err
}

func (all valueChecks) apply(buffer, unchecked *pgcopy.Buffer) {
	for i := range unchecked.Len() {
		row := unchecked.Row(i)
		buffer.StartRow(len(all))
		offset := row.Offset(0)
		for _, check := range all {
			var value []byte
			if value, offset = row.At(offset); value == nil {
				buffer.Null()
			} else {
				check(buffer, value)
			}
		}
		buffer.EndRow()
	}
}

func (r *rows) Close() error {
	r.conn.aborted = r.conn.aborted || !r.whole
	return r.stream.Close()
}
