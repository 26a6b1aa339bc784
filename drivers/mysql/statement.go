package mysql

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/codec"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// prepared is a statement on the server. Only such a one returns a FLOAT with all its digits.
type prepared struct {
	id         uint32
	parameters int
	columns    []definition
}

func (c *conn) prepare(sql string) (p prepared, err error) {
	reply, err := c.ask(append([]byte{comPrepare}, sql...))
	if err != nil {
		return p, err
	}
	f := codec.Fields{Rest: reply[1:]}
	p.id = uint32(f.Number(4))
	columns := int(f.Number(2))
	if p.parameters = int(f.Number(2)); f.Short || reply[0] != replyOK {
		return p, c.fail(errMalformed)
	}
	if _, err = c.definitions(p.parameters); err == nil {
		p.columns, err = c.definitions(columns)
	}
	return p, err
}

func (c *conn) release(p prepared) {
	c.queue(binary.LittleEndian.AppendUint32([]byte{comCloseStatement}, p.id))
}

func (c *conn) definitions(n int) ([]definition, error) {
	var definitions []definition
	for range n {
		packet, err := c.receive()
		if err != nil {
			return nil, err
		}
		d, ok := parseDefinition(packet)
		if !ok {
			return nil, c.fail(errMalformed)
		}
		definitions = append(definitions, d)
	}
	if !c.handshake.has(capabilityNoEOF) && n > 0 {
		_, err := c.receive()
		return definitions, err
	}
	return definitions, nil
}

// execute starts the statement, and returns its columns. Its rows come next.
func (c *conn) execute(p prepared, args []drivers.Value) ([]definition, error) {
	if len(args) != p.parameters {
		return nil, fmt.Errorf("the server sees %d parameters in the query, not %d; check the quotes around its variables", p.parameters, len(args))
	}
	command, err := executeCommand(p.id, args)
	if err != nil {
		return nil, err
	}
	reply, err := c.ask(command)
	if err != nil {
		return nil, err
	}
	switch reply[0] {
	case replyOK:
		return nil, errors.New("the statement returns no rows")
	case replyLocalFile:
		return nil, c.fail(errors.New("the server asked for a local file, which rowmill never sends"))
	}
	f := codec.Fields{Rest: reply}
	n := f.Length()
	if !c.handshake.has(capabilityCachedMetadata) || f.Number(1) == 1 {
		return c.definitions(n)
	}
	if !c.handshake.has(capabilityNoEOF) {
		_, err = c.receive()
	}
	return p.columns, err
}

func executeCommand(id uint32, args []drivers.Value) ([]byte, error) {
	little := binary.LittleEndian
	const noCursor, once = 0, 1
	command := little.AppendUint32(append(little.AppendUint32([]byte{comExecute}, id), noCursor), once)
	if len(args) == 0 {
		return command, nil
	}
	nulls := make([]byte, (len(args)+7)/8)
	var types, values []byte
	text := func(s []byte) { values = append(little.AppendUint64(append(values, 0xfe), uint64(len(s))), s...) }
	for i, value := range args {
		arg, err := value.Arg()
		if err != nil {
			return nil, err
		}
		var as byte
		switch arg := arg.(type) {
		case nil:
			as = typeNull
			nulls[i/8] |= 1 << (i % 8)
		case bool:
			if as, values = typeTiny, append(values, 0); arg {
				values[len(values)-1] = 1
			}
		case int64:
			as, values = typeLongLong, little.AppendUint64(values, uint64(arg))
		case float64:
			as, values = typeDouble, little.AppendUint64(values, math.Float64bits(arg))
		case time.Time:
			as, values = typeDatetime, little.AppendUint16(append(values, 11), uint16(arg.Year()))
			values = append(values, byte(arg.Month()), byte(arg.Day()), byte(arg.Hour()), byte(arg.Minute()), byte(arg.Second()))
			values = little.AppendUint32(values, uint32(arg.Nanosecond()/1000))
			if value.Type == pgcopy.Date {
				as = typeDate
			}
		case []byte:
			as = typeBlob
			text(arg)
		case string:
			if as = typeVarString; value.Type.Base() == pgcopy.Numeric {
				as = typeNewDecimal
			}
			text([]byte(arg))
		}
		types = append(types, as, 0)
	}
	const typesFollow = 1
	return slices.Concat(command, nulls, []byte{typesFollow}, types, values), nil
}

// Describe prepares the statement. Where an expression's type may hang on a parameter, it also runs it for no rows.
func (c *conn) Describe(ctx context.Context, statement sqlsource.Statement) ([]drivers.Column, error) {
	defer c.watch(ctx)()
	p, err := c.prepare(statement.SQL)
	if err != nil {
		return nil, err
	}
	c.release(p)
	c.snapshot.expect(statement)
	columns := make([]drivers.Column, len(p.columns))
	names := map[string]bool{}
	for i, d := range p.columns {
		columns[i], names[d.name] = d.column(), true
	}
	if len(statement.Args) == 0 || len(names) < len(columns) || !slices.ContainsFunc(p.columns, func(d definition) bool { return d.computed }) {
		return columns, nil
	}
	r, err := c.start(ctx, sqlsource.Statement{SQL: "select * from (" + statement.SQL + "\n) rowmill_q limit 0", Args: statement.Args})
	if err != nil {
		return nil, err
	}
	for i, d := range r.definitions[:min(len(columns), len(r.definitions))] {
		d.name, d.computed = p.columns[i].name, p.columns[i].computed
		columns[i] = d.column()
	}
	return columns, r.drain()
}

func (c *conn) Query(ctx context.Context, statement sqlsource.Statement) (drivers.Rows, error) {
	unwatch := c.watch(ctx)
	if readsSelection := statement.Columns != nil; readsSelection {
		if err := c.startTransaction(ctx); err != nil {
			unwatch()
			return nil, err
		}
	}
	r, err := c.start(ctx, statement)
	if err != nil {
		unwatch()
		return nil, err
	}
	r.unwatch = unwatch
	return r, nil
}

func (c *conn) start(ctx context.Context, statement sqlsource.Statement) (*rows, error) {
	p, err := c.prepare(statement.SQL)
	if err != nil {
		return nil, err
	}
	definitions, err := c.execute(p, statement.Args)
	c.release(p)
	if err != nil {
		return nil, err
	}
	r := &rows{ctx: ctx, conn: c, definitions: definitions}
	for _, d := range definitions {
		column := d.column()
		if i := slices.IndexFunc(statement.Known, func(known drivers.Column) bool { return known.Name == d.name }); i >= 0 && d.fits(statement.Known[i].Type) {
			column = statement.Known[i]
		}
		r.columns, r.decoders = append(r.columns, column), append(r.decoders, d.decoder(column.Type))
	}
	return r, nil
}
