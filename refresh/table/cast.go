package table

import (
	"context"
	"fmt"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Casting says what a change of type may do to a value.
type Casting struct {
	// Schemaless says to turn text into jsonb as a JSON string, and not to parse it.
	Schemaless bool
	// Reversible demands that the value can be cast back as it was. '007' then does not fit an integer, since it would
	// come back as '7'.
	Reversible bool
}

// Cast writes the staged rows into a spool, in the types of these columns. A value
// that would fail, or be cut or rounded, becomes NULL and is recorded as a bad value.
func (s *Stage) Cast(ctx context.Context, to []drivers.Column, how Casting, into *rows.Spool) error {
	if s.Rows == 0 {
		return nil
	}
	values := make([]string, len(to))
	var checked []int
	var conditions []string
	for i, from := range s.Columns {
		values[i] = convert(quote(from.Name), from.Type, to[i].Type, how.Schemaless)
		if !Holds(to[i].Type, from.Type) && (!how.Schemaless || to[i].Type != pgcopy.JSONB) {
			checked = append(checked, i)
			conditions = append(conditions, how.fits(quote(from.Name), from.Type, to[i].Type))
		}
	}
	allFit, err := s.all(ctx, conditions)
	if err != nil {
		return err
	}
	if allFit {
		return Query(ctx, s.conn, "select "+strings.Join(values, ", ")+" from "+s.SQL)(into.Add)
	}

	// Some value does not fit. Only a PL/pgSQL function can try a cast and go on after its error, which is too slow to
	// do for every load.
	var functions []string
	for _, i := range checked {
		name, from := quote(s.Columns[i].Name), s.Columns[i].Type
		function := fmt.Sprintf("%s_fits_%d", s.SQL, i)
		body := "begin return " + how.fits("$1", from, to[i].Type) + "; " +
			"exception when data_exception or program_limit_exceeded then return false; end"
		create := "create function " + function + "(" + string(from) + ") returns boolean language plpgsql as " + literal(body)
		if err := script(ctx, s.conn, create); err != nil {
			return err
		}
		functions = append(functions, function)
		values[i] = "case when " + function + "(" + name + ") then " + values[i] + " end::" + string(to[i].Type)
		values = append(values, "case when not "+function+"("+name+") then "+name+"::text end")
	}
	withBadValues := Query(ctx, s.conn, "select "+strings.Join(values, ", ")+" from "+s.SQL).Map(func(out *pgcopy.Buffer, row pgcopy.Row) {
		start := len(out.Data)
		out.StartRow(len(to))
		out.Data = append(out.Data, row[2:row.Offset(len(to))]...)
		out.EndRow()
		for n, i := range checked {
			if original := row.Field(len(to) + n); original != nil {
				out.BadValues = append(out.BadValues, pgcopy.BadValue{
					Offset: start + row.Offset(i), Reason: "does not fit the type " + string(to[i].Type), Value: string(original),
				})
			}
		}
	})
	if err := withBadValues(into.Add); err != nil {
		return err
	}
	return script(ctx, s.conn, "drop function "+strings.Join(functions, ", "))
}

func convert(value string, from, to pgcopy.Type, schemaless bool) string {
	if schemaless && to == pgcopy.JSONB {
		return "to_jsonb(" + value + ")"
	}
	return cast(value, from, to)
}

// all reports whether every staged row meets the conditions. An error over a row's data counts as false, and leaves the
// transaction usable.
func (s *Stage) all(ctx context.Context, conditions []string) (bool, error) {
	if len(conditions) == 0 {
		return true, nil
	}
	var exceptions int64
	err := Attempt(ctx, s.conn, func() (err error) {
		exceptions, err = (&statement{conn: s.conn}).exec(ctx, "select from "+s.SQL+" where not ("+strings.Join(conditions, " and ")+") limit 1")
		return err
	})
	if hasState(err, stateBadData, stateOverLimit) {
		return false, nil
	}
	return exceptions == 0, err
}

// literal quotes text for the few statements that take no parameters.
func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

// Converts reports whether every value in a column would keep its value in another type. It is not for use in a transaction.
func (t *Table) Converts(ctx context.Context, column Column, to pgcopy.Type) (bool, error) {
	exceptions, err := t.statement().exec(ctx, "select from "+t.Name.SQL()+" where not "+
		Casting{Reversible: true}.fits(quote(column.Name), column.Type, to)+" limit 1")
	if hasState(err, stateBadData, stateOverLimit, stateNoCast, stateNoOperator) {
		return false, nil
	}
	return exceptions == 0, err
}

func (how Casting) fits(value string, from, to pgcopy.Type) string {
	condition := exact(value, from, to)
	if how.Reversible && (from.IsText() || to == pgcopy.Bool) {
		condition += " and " + cast(cast(value, from, to), to, from) + " = " + value
	}
	return "(" + value + " is null or (" + condition + ") is true)"
}
