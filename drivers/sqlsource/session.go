package sqlsource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

type session struct {
	*source
	lease
	closed bool
	// shapes are those of the selections that have been described.
	shapes map[SelectionID]description
}

// description is what Describe found out about a selection.
type description struct {
	drivers.Shape
	// named are the columns to ask for where "*" would leave some out.
	named []string
}

// SelectionID tells the selections of a session apart. It holds all that a selection's shape depends on.
type SelectionID struct {
	table, key, params string
	text               *drivers.Template
	cursorType         drivers.CursorType
}

func selectionID(s drivers.Selection) SelectionID {
	return SelectionID{table: s.Table, key: s.Key, params: fmt.Sprintf("%#v", s.Params), text: s.Text, cursorType: s.CursorType}
}

func (s *session) Describe(ctx context.Context, q drivers.Query) (drivers.Shape, error) {
	shape, err := s.describe(ctx, q)
	return shape, explainOverflow(q, s.fault(ctx, err))
}

func (s *session) describe(ctx context.Context, q drivers.Query) (shape drivers.Shape, err error) {
	if i, err := drivers.Find(q.Known, q.Key); err == nil && q.KeyColumn.Name == "" {
		q.KeyColumn = q.Known[i]
	}
	if q.Only, err = s.allColumns(ctx, q.Selection); err != nil {
		return shape, err
	}
	shape.Columns, err = s.columns(ctx, q)
	// An engine may be unable to type an expression on a cursor that has no type yet.
	untyped := placed(q.Selection).Has(drivers.CursorValue) && s.dialect.variables(q).Cursor.IsZero()
	if err != nil && untyped && !drivers.IsRetryable(s.fault(ctx, err)) {
		timed := q
		timed.CursorType = drivers.CursorTimestamp
		if columns, again := s.columns(ctx, timed); again == nil {
			shape.Columns, err = columns, nil
		}
	}
	if err != nil {
		if shape.Columns, err = s.describeGranted(ctx, q, err); err != nil {
			return shape, err
		}
		shape.Partial, q.Only = true, columnNames(shape.Columns)
	}
	if err := s.dialect.checkNames(shape.Columns); err != nil {
		return shape, err
	}
	if i, err := drivers.Find(shape.Columns, q.Key); err == nil && s.engine.LooseTimes && cursorTypes[q.CursorType].IsTime() && !shape.Columns[i].Type.IsTime() {
		shape.Columns[i].Type = cursorTypes[q.CursorType]
	}
	if q.Text == nil && s.engine.PrimaryKey != nil {
		name, _ := s.dialect.parseTable(q.Table)
		if shape.PrimaryKey, err = s.engine.PrimaryKey(ctx, s.conn, name); err != nil {
			return shape, fmt.Errorf("reading the primary key of %s: %w", q.Table, err)
		}
	}
	// A key with a hidden column is of no use.
	if slices.ContainsFunc(shape.PrimaryKey, func(name string) bool { _, err := drivers.Find(shape.Columns, name); return err != nil }) {
		shape.PrimaryKey = nil
	}
	if s.shapes == nil {
		s.shapes = map[SelectionID]description{}
	}
	s.shapes[selectionID(q.Selection)] = description{shape, q.Only}
	return drivers.Shape{Columns: slices.Clone(shape.Columns), PrimaryKey: slices.Clone(shape.PrimaryKey), Partial: shape.Partial}, nil
}

// nameClash matches what engines say of a subquery whose columns lack names of their own.
var nameClash = regexp.MustCompile(`(?i)duplicate|ambiguous|multiple times|more than once|no column name`)

func (s *session) columns(ctx context.Context, q drivers.Query) ([]drivers.Column, error) {
	w, err := s.dialect.start(q, firstPage(q))
	if err != nil {
		return nil, err
	}
	describer, describes := s.conn.(Describer)
	probe := clauses{columns: w.quoteAll(q.Only)}
	if !describes {
		probe.where = never
	}
	statement, err := w.finish(probe)
	if err != nil {
		return nil, err
	}
	statement.Selection, statement.Known = selectionID(q.Selection), q.Known
	if describes {
		return describer.Describe(ctx, statement)
	}
	rows, err := s.conn.Query(ctx, statement)
	if err != nil {
		if nameClash.MatchString(err.Error()) {
			err = fmt.Errorf("%w; give each column an alias of its own with AS", err)
		}
		return nil, err
	}
	defer rows.Close()
	return rows.Columns(), each(rows, func(pgcopy.Row) {})
}

func (d *Dialect) checkNames(columns []drivers.Column) error {
	if len(columns) == 0 {
		return errors.New("the query returns no columns")
	}
	var faults []string
	first := make(map[string]int, len(columns))
	for i, column := range columns {
		switch earlier, seen := first[column.Name]; {
		case column.Name == "" || d.Unnamed != nil && d.Unnamed(column.Name):
			faults = append(faults, fmt.Sprintf("column %d has no name", i+1))
		case seen:
			faults = append(faults, fmt.Sprintf("columns %d and %d are both named %q", earlier+1, i+1, column.Name))
		default:
			first[column.Name] = i
		}
	}
	if len(faults) > 0 {
		return fmt.Errorf("in the query's result, %s; give each an alias of its own with AS", strings.Join(faults, ", and "))
	}
	return nil
}

func (s *session) Read(ctx context.Context, q drivers.Query) (drivers.Rows, error) {
	p, err := s.plan(ctx, q)
	if err == nil {
		err = p.checkLowest()
	}
	if err == nil {
		err = s.checkCalculations(ctx, p)
	}
	if err != nil {
		return nil, explainOverflow(q, s.fault(ctx, err))
	}
	r := &sessionRows{ctx: ctx, query: q, shape: p.shape.Columns, source: s.source}
	rows, err := s.read(ctx, p)
	if err != nil {
		return nil, s.explainDenied(ctx, p, r.fault(err))
	}
	r.Rows = p.pad(rows)
	return r, nil
}

func (s *session) read(ctx context.Context, p *plan) (drivers.Rows, error) {
	if err := s.checkInheritedKeys(ctx, p); err != nil {
		return nil, err
	}
	selection := selectionID(p.query.Selection)
	query := func(statement Statement) (drivers.Rows, error) {
		statement.Selection, statement.Known = selection, p.shape.Columns
		if p.query.Packed {
			return s.conn.(VersionedConn).QueryPacked(ctx, statement, p.query.Subset)
		}
		return s.conn.Query(ctx, statement)
	}
	if p.pager == nil {
		return query(p.first.statement)
	}
	return readPages(p, query)
}

// Explain shows the first statement that Read would send.
func (s *session) Explain(ctx context.Context, q drivers.Query) (string, error) {
	p, err := s.plan(ctx, q)
	if err != nil {
		return "", s.fault(ctx, err)
	}
	text := strings.TrimSpace(p.first.statement.SQL)
	for i, arg := range p.first.statement.Args {
		value := "NULL"
		if !arg.IsZero() {
			value = fmt.Sprintf("%q (%s)", arg.Text, arg.Type)
		}
		text += fmt.Sprintf("\n-- parameter %d: %s", i+1, value)
	}
	return text, nil
}

func (s *session) Close() error {
	if !s.closed {
		s.closed = true
		s.end()
	}
	return nil
}

// sessionRows prepares the errors of Rows, and keeps them from being used past their end.
type sessionRows struct {
	drivers.Rows
	ctx    context.Context
	query  drivers.Query
	shape  []drivers.Column
	source *source
	err    error
	closed bool
}

func (r *sessionRows) Next(buffer *pgcopy.Buffer) error {
	if r.err == nil {
		r.err = r.ctx.Err()
	}
	if r.err != nil {
		return r.err
	}
	if r.err = r.Rows.Next(buffer); r.err != nil && !isEnd(r.err) {
		buffer.Truncate(buffer.Len())
		r.err = r.fault(r.err)
	}
	return r.err
}

func (r *sessionRows) fault(err error) error {
	return explainOverflow(r.query, r.query.WithoutValues(r.source.fault(r.ctx, err), r.shape))
}

func (r *sessionRows) Close() error {
	if r.closed {
		return nil
	}
	r.closed, r.err = true, errors.New("the rows are closed")
	return r.source.fault(context.Background(), r.Rows.Close())
}

func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // A wrapped io.EOF is a cut connection.
}
