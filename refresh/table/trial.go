package table

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// RefusesRow reports whether err is the warehouse's refusal of one row for what that row holds: a value
// that is not valid, a NULL or a check that a constraint forbids, or a row or index entry that is too large.
func RefusesRow(err error) bool { return hasState(err, stateBadData, "23502", "23514", "54000") }

// Trial is an empty temporary table on which rows are tried, to learn which of them the warehouse refuses.
type Trial struct {
	conn   *pgx.Conn
	insert func(context.Context, rows.Stream) error
}

// NewTrial returns a Trial that refuses what a Stage with these columns would.
func NewTrial(ctx context.Context, conn *pgx.Conn, columns []drivers.Column) (*Trial, error) {
	stage, err := EmptyStage(ctx, conn, columns)
	insert := func(ctx context.Context, stream rows.Stream) error {
		_, err := Copy(ctx, conn, stage.SQL, rows.Names(columns), stream)
		return err
	}
	return &Trial{conn, insert}, err
}

// Trial returns a Trial that refuses the rows that the table would refuse for their values in these columns, if it also
// had these indexes. The table's other columns, its foreign keys and its partitions are not tried, since a failure
// there is not the fault of one row.
func (t *Table) Trial(ctx context.Context, columns []drivers.Column, constants []Constant, indexes [][]string) (*Trial, error) {
	twin := *t
	twin.Name = Name{"pg_temp", temporaryName("trial")}
	steps := []string{"create temp table " + twin.Name.SQL() + " (like " + t.Name.SQL() + " including all) on commit drop"}
	for _, index := range indexes {
		if len(index) > 0 && !t.HasIndex(index) {
			steps = append(steps, "create index on "+twin.Name.SQL()+" ("+list("", index)+")")
		}
	}
	written := slices.Concat(rows.Names(columns), ConstantNames(constants), []string{BatchColumn})
	for _, other := range t.Stored(written...) {
		steps = append(steps, "alter table "+twin.Name.SQL()+" drop column "+quote(other.Name)+" cascade")
	}
	writer := &Writer{Table: &twin, Constants: constants}
	insert := func(ctx context.Context, stream rows.Stream) error {
		err := writer.Add(ctx, rows.Result{Columns: columns, Rows: stream})
		if server, ok := errors.AsType[*pgconn.PgError](err); ok {
			server.Message = strings.ReplaceAll(server.Message, twin.Name.Name, t.Name.Name)
		}
		return err
	}
	return &Trial{t.conn, insert}, script(ctx, t.conn, steps...)
}

// Refusal is a row that the warehouse refused.
type Refusal struct {
	// Row is its position in the buffer.
	Row int
	Err *pgconn.PgError
}

// Try returns the rows of a buffer that the warehouse refuses, in order. It finds them by bisection: a set of rows that
// fails is split in two, and each half is tried.
func (t *Trial) Try(ctx context.Context, buf *pgcopy.Buffer) ([]Refusal, error) {
	return t.tryRange(ctx, buf, 0, buf.Len())
}

// errTried rolls back the rows of a try that passed.
var errTried = errors.New("the rows were accepted")

func (t *Trial) tryRange(ctx context.Context, buf *pgcopy.Buffer, from, to int) ([]Refusal, error) {
	var some pgcopy.Buffer
	for i := from; i < to; i++ {
		some.AppendRow(buf.Row(i))
	}
	err := Attempt(ctx, t.conn, func() error {
		if err := t.insert(ctx, rows.Of(&some)); err != nil {
			return err
		}
		return errTried
	})
	// Two versions of one row violate a unique index here. That is no refusal, but may hide that of a later row, so go
	// on splitting.
	collided := hasState(err, stateUnique, stateExclusion)
	switch {
	case errors.Is(err, errTried):
		return nil, nil
	case !RefusesRow(err) && !collided:
		return nil, err
	case to-from == 1:
		server, _ := errors.AsType[*pgconn.PgError](err)
		return []Refusal{{from, server}}, nil
	}
	middle := (from + to) / 2
	first, err := t.tryRange(ctx, buf, from, middle)
	if err != nil {
		return nil, err
	}
	second, err := t.tryRange(ctx, buf, middle, to)
	return slices.Concat(first, second), err
}
