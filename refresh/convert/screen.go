package convert

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Carried is a column that a caller may add at the end of each row, to recognize the row after a conversion. It is not
// stored with a reject.
var Carried = drivers.Column{Name: "_rowmill_carried", Type: pgcopy.Int4}

// Screen applies on_bad_value to rows.
type Screen struct {
	Policy spec.BadValuePolicy
	// KeepsNearest overrides Policy. A row passes if each of its bad values has a nearest value, and is silently
	// dropped otherwise. It is for rows that only show which primary keys the source has.
	KeepsNearest bool
	// PrimaryKey and Key are the columns by which a message identifies a row.
	PrimaryKey []string
	Key        string
	// Tally is nil if the rows are not to be counted or recorded.
	Tally *Tally
}

// BadValueError is a bad value that on_bad_value does not let pass.
type BadValueError struct {
	// Finding names the row and says what is wrong with it.
	Finding string
	// Mendable says that on_bad_value = "mend" would load the row.
	Mendable bool
}

func (e *BadValueError) Error() string {
	remedy := `set on_bad_value to "reject"`
	if e.Mendable {
		remedy += ` or "mend"`
	}
	return e.Finding + "; fix it at the source or in the query, or " + remedy
}

// badValue is a value that cannot be loaded as it is.
type badValue struct {
	column int
	reason string
	// original is nil for NULL.
	original *string
	mendable bool
}

func (b badValue) sentence() string {
	if b.original == nil {
		return "the value " + b.reason
	}
	return "the value " + rows.Shorten(strconv.Quote(*b.original), rows.MaxValueLength) + " " + b.reason
}

// filter applies the policy to each row that has a bad value in one of the used columns, or in any column if used is
// nil. A NULL in a required column is a bad value too. It passes each rejected row to setAside, with the nearest values
// in place of the bad ones.
func (s Screen) filter(stream rows.Stream, columns []drivers.Column, used, required []int, setAside func(pgcopy.Row) error) rows.Stream {
	var number int64
	return stream.Filter(func(buf *pgcopy.Buffer, i int) (bool, error) {
		number++
		row, recorded := buf.Row(i), rows.BadValues(buf, i)
		if len(recorded) == 0 && !slices.ContainsFunc(required, func(column int) bool { return row.Field(column) == nil }) {
			return true, nil
		}
		bad := findBadValues(row, recorded, buf.Start(i), required)
		bad = slices.DeleteFunc(bad, func(b badValue) bool { return used != nil && !slices.Contains(used, b.column) })
		unmendable := slices.IndexFunc(bad, func(b badValue) bool { return !b.mendable })
		switch {
		case len(bad) == 0:
			return true, nil
		case s.KeepsNearest:
			return unmendable < 0, nil
		case s.Policy == spec.BadValueMend && unmendable < 0:
			s.Tally.countMended()
			return true, nil
		case s.Policy == spec.BadValueReject:
			if err := s.reject(columns, row, bad, columns[bad[0].column].Name, bad[0].sentence()); err != nil {
				return false, err
			}
			return false, setAside(row)
		}
		first := bad[max(unmendable, 0)]
		finding := fmt.Sprintf("column %q, row %d (%s): %s", columns[first.column].Name, number, s.label(columns, row), first.sentence())
		return false, &BadValueError{finding, first.mendable}
	})
}

// findBadValues lists the bad values of a row. start is the row's offset in its buffer.
func findBadValues(row pgcopy.Row, recorded []pgcopy.BadValue, start int, required []int) (bad []badValue) {
	for column, offset := 0, 2; column < row.Columns(); column++ {
		value, next := row.At(offset)
		nullable := !slices.Contains(required, column)
		if i := slices.IndexFunc(recorded, func(b pgcopy.BadValue) bool { return b.Offset == start+offset }); i >= 0 {
			bad = append(bad, badValue{column, recorded[i].Reason, &recorded[i].Value, !recorded[i].Unmendable && (nullable || value != nil)})
		} else if value == nil && !nullable {
			bad = append(bad, badValue{column: column, reason: "is NULL, which a primary key cannot be"})
		}
		offset = next
	}
	return bad
}

// Refuse applies the policy to a row that the warehouse refused. Such a row cannot be mended, so it is rejected or it
// fails the batch.
func (s Screen) Refuse(columns []drivers.Column, row pgcopy.Row, number int64, refusal *pgconn.PgError) error {
	reason := "the warehouse refuses the row: " + refusal.Message
	switch {
	case s.KeepsNearest:
		return nil
	case s.Policy != spec.BadValueReject:
		return &BadValueError{Finding: fmt.Sprintf("row %d (%s): %s", number, s.label(columns, row), reason)}
	case s.Tally != nil:
		s.Tally.Refused = true
	}
	return s.reject(columns, row, nil, refusal.ColumnName, reason)
}

// abridgedColumns is how many leading values of a refused row abridge keeps, besides the primary key. The row may have
// been refused for its size, and this many values always fit.
const abridgedColumns = 32

// abridge returns a refused row with most of its values made NULL, so that it can be staged to find its primary key.
func (s Screen) abridge(columns []drivers.Column, row pgcopy.Row) pgcopy.Row {
	primaryKey, _ := rows.Positions(columns, s.PrimaryKey)
	positions := rows.AllPositions(columns)
	for column := abridgedColumns; column < len(columns); column++ {
		if !slices.Contains(primaryKey, column) {
			positions[column] = -1
		}
	}
	return rows.Pick(row, positions)
}

// label names a row by its primary key, or else its key or first column.
func (s Screen) label(columns []drivers.Column, row pgcopy.Row) string {
	for _, names := range [][]string{s.PrimaryKey, {s.Key}} {
		if positions, err := rows.Positions(columns, names); err == nil && len(positions) > 0 {
			return rows.Label(columns, row, positions)
		}
	}
	return rows.Label(columns, row, []int{0})
}
