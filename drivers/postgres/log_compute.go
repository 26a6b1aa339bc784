package postgres

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// The log lacks generated columns, and has values of types such as hstore in a binary form that only the source
// can read. For those, the logged values are sent back to the source, which computes what a query would have returned.

// recipe says how a column's values come from the log's.
type recipe struct {
	// Base is the column's type, or the one below its domain. Cast is the format of its cast, if it needs one.
	Base uint32
	Cast string `json:",omitempty"`
	// Collation is quoted, and empty for the default.
	Collation string `json:",omitempty"`
	// Expression computes a column that the log lacks, from the columns with the numbers in Inputs.
	Expression string `json:",omitempty"`
	Inputs     []int  `json:",omitempty"`
}

const recipesSQL = `
select pg_catalog.json_agg(pg_catalog.json_build_object(
  'Collation', case when attcollation not in (0, 100) then attcollation::regcollation::text end,
  'Expression', '(' || pg_catalog.pg_get_expr(adbin, adrelid) || ')::' || pg_catalog.format_type(atttypid, atttypmod),
  'Inputs', array(select refobjsubid from pg_catalog.pg_depend where classid = 'pg_catalog.pg_attrdef'::regclass and objid = d.oid
                  and refobjid = attrelid and refobjsubid not in (0, attnum))) order by attnum)
from pg_catalog.pg_attribute left join pg_catalog.pg_attrdef d on adrelid = attrelid and adnum = attnum and attgenerated <> ''
where attrelid = $1::oid and attnum > 0 and not attisdropped`

func (c control) recipes(ctx context.Context, facts tableFacts) ([]recipe, error) {
	recipes, err := ask[[]recipe](ctx, c, recipesSQL, oidText(facts.OID))
	for i := range min(len(recipes), len(facts.Columns)) {
		if !facts.isComputed(facts.Columns[i]) {
			recipes[i].Expression, recipes[i].Inputs = "", nil
		}
	}
	return recipes, err
}

// computation has the source compute some columns of a table.
type computation struct {
	// inputs are the positions of the columns that are sent, and outputs of those that come back.
	inputs, outputs []int
	types           []uint32
	// head and tail go around a list of rows.
	head, tail string
	// logsWholeRows says that a row as it was has all its columns.
	logsWholeRows bool
}

// newComputation returns nil if the log has all of a table's values as they are wanted.
func newComputation(table drivers.LogTable, d definition) *computation {
	c := &computation{logsWholeRows: table.Identity == nil}
	var results, feeding []string
	for i, r := range d.Recipes {
		value := quote(d.Columns[i].Name)
		switch {
		case r.Expression != "":
			value = "(case when rowmill_whole then " + r.Expression + " end)"
		case r.Cast == "":
			continue
		}
		c.outputs = append(c.outputs, i)
		results = append(results, fmt.Sprintf(cmp.Or(r.Cast, "%s"), value))
		for _, column := range d.Columns {
			if slices.Contains(r.Inputs, column.Number) {
				feeding = append(feeding, column.Name)
			}
		}
	}
	if c.outputs == nil {
		return nil
	}

	var sameRow, names, values, lookedUp []string
	for _, name := range table.Identity {
		sameRow = append(sameRow, fmt.Sprintf("t.%s = v.%[1]s", quote(name)))
	}
	for i, column := range d.Columns {
		r, feeds := d.Recipes[i], slices.Contains(feeding, column.Name)
		if r.Expression != "" || r.Cast == "" && !feeds && (feeding == nil || !slices.Contains(table.Identity, column.Name)) {
			continue
		}
		value := "v." + quote(column.Name)
		if feeds && sameRow != nil {
			// A large value that an update left alone is not in the log.
			lookedUp = append(lookedUp, strconv.Itoa(i))
			value = fmt.Sprintf("case when %d = any (rowmill_unchanged) then (select t.%s from %s t where %s) else %s end",
				i, quote(column.Name), d.Name, strings.Join(sameRow, " and "), value)
		}
		if r.Collation != "" {
			value += " collate " + r.Collation
		}
		c.inputs, c.types = append(c.inputs, i), append(c.types, r.Base)
		names, values = append(names, ", "+quote(column.Name)), append(values, ", "+value+" as "+quote(column.Name))
	}
	isProvisional := "false"
	if lookedUp != nil {
		isProvisional = fmt.Sprintf("case when rowmill_unchanged && '{%s}' then not exists (select from %s t where %s and t.xmin::text::bigint = rowmill_transaction) else false end",
			strings.Join(lookedUp, ","), d.Name, strings.Join(sameRow, " and "))
	}
	c.head = "select " + strings.Join(results, ", ") + ", rowmill_provisional from (select rowmill_row, rowmill_whole, " +
		isProvisional + " as rowmill_provisional" + strings.Join(values, "") + " from (values "
	c.tail = ") v (rowmill_row, rowmill_whole, rowmill_transaction, rowmill_unchanged" + strings.Join(names, "") + ") offset 0) logged order by rowmill_row"
	return c
}

// loggedRow is the change that a row belongs to, and the ID of its transaction.
type loggedRow struct {
	*drivers.Change
	transaction uint64
}

// run appends a buffer's rows to another, with the computed values in their places. changes has the change of each row.
func (c *computation) run(ctx context.Context, source control, out, logged *pgcopy.Buffer, changes []loggedRow) error {
	const mostRows = 1000
	step := min(mostRows, math.MaxUint16/max(len(c.inputs), 1))
	for first := 0; first < logged.Len(); first += step {
		last := min(first+step, logged.Len())
		sql, params, types := c.statement(logged, changes, first, last)
		computed, err := source.inBinary(ctx, sql, params, types)
		if err != nil {
			return err
		}
		for i, values := range computed {
			c.merge(out, logged.Row(first+i), values, changes[first+i].Unchanged)
			changes[first+i].IsProvisional = values[len(c.outputs)][0] != 0
		}
	}
	return nil
}

func (c *computation) statement(logged *pgcopy.Buffer, changes []loggedRow, first, last int) (sql string, params [][]byte, types []uint32) {
	text := []byte(c.head)
	for i := first; i < last; i++ {
		change := changes[i]
		isWhole := c.logsWholeRows || change.Kind == drivers.Insert || change.Kind == drivers.Update
		unchanged := strings.ReplaceAll(fmt.Sprint(change.Unchanged), " ", ",")
		text = fmt.Appendf(text, "(%d,%t,%d,array%s::int[]", i, isWhole, uint32(change.transaction), unchanged)
		for _, position := range c.inputs {
			params = append(params, logged.Row(i).Field(position))
			text = strconv.AppendInt(append(text, ",$"...), int64(len(params)), 10)
		}
		text, types = append(text, "),"...), append(types, c.types...)
	}
	return string(text[:len(text)-1]) + c.tail, params, types
}

func (c *computation) merge(out *pgcopy.Buffer, row pgcopy.Row, computed [][]byte, unchanged []int) {
	out.StartRow(row.Columns())
	for column, offset, next := 0, 2, 0; column < row.Columns(); column++ {
		var value []byte
		value, offset = row.At(offset)
		if next < len(c.outputs) && c.outputs[next] == column {
			value = computed[next]
			next++
		}
		if value == nil || slices.Contains(unchanged, column) {
			out.Null()
		} else {
			out.Raw(value)
		}
	}
	out.EndRow()
}

// computeSettings are those under which a session spells values.
const computeSettings = `set timezone = 'UTC'; set datestyle = 'ISO'; set intervalstyle = 'postgres'; set extra_float_digits = 3; set bytea_output = 'hex';
set default_transaction_read_only = on`

// inBinary runs a query whose parameters and results are binary, and have their text in the log's encoding.
func (c control) inBinary(ctx context.Context, sql string, params [][]byte, types []uint32) ([][][]byte, error) {
	binary := []int16{1}
	if c.logEncoding() == "UTF8" {
		result := c.pg.ExecParams(ctx, sql, params, types, binary, binary).Read()
		return result.Rows, result.Err
	}
	// The statement itself is in UTF-8.
	const name = "rowmill_compute"
	if _, err := c.pg.Prepare(ctx, name, sql, types); err != nil {
		return nil, err
	}
	var result *pgconn.Result
	err := c.exec(ctx, "set client_encoding = 'SQL_ASCII'")
	if err == nil {
		result = c.pg.ExecPrepared(ctx, name, params, binary, binary).Read()
		err = c.exec(ctx, "set client_encoding = 'UTF8'; deallocate "+name)
	}
	if err != nil {
		return nil, err
	}
	return result.Rows, result.Err
}

// logEncoding is the client_encoding to read the log in. SQL_ASCII leaves text as it is stored, so that a character which Unicode lacks is a bad value and stops nothing.
func (c *conn) logEncoding() string {
	if c.rawBytes || c.charset != nil {
		return "SQL_ASCII"
	}
	return "UTF8"
}

// inLogEncoding returns text as it must be sent on a connection that reads the log.
func (c control) inLogEncoding(ctx context.Context, text string) (string, error) {
	if c.charset == nil {
		return text, nil
	}
	encoded, err := ask[[]byte](ctx, c, `select pg_catalog.to_json(pg_catalog.encode(pg_catalog.convert_to($1, $2), 'base64'))`, text, c.charset.name)
	return string(encoded), err
}
