package follow

import (
	"errors"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// run is a number of consecutive rows that belong to one transaction.
type run struct {
	Rows int
	drivers.Commit
}

// runList stores runs as the rows of a spool, since a window may have a million transactions.
type runList struct {
	spool   *rows.Spool
	encoded pgcopy.Buffer
}

func (l *runList) add(r run) error {
	fields := [...]int64{int64(r.Rows), int64(r.Position), int64(r.ID), r.Time.UnixMicro()}
	l.encoded.Reset()
	l.encoded.StartRow(len(fields))
	for _, field := range fields {
		l.encoded.Int8(field)
	}
	return l.spool.AddEncoded(l.encoded.Data)
}

// all yields the runs in order. If they cannot be read, it ends with an error.
func (l *runList) all(yield func(run, error) bool) {
	errEnough := errors.New("no more runs are wanted")
	err := rows.Stream(l.spool.Stream).Each(func(row pgcopy.Row) error {
		field := func(i int) int64 { return pgcopy.Integer(row.Field(i)) }
		commit := drivers.Commit{Position: drivers.LogPosition(field(1)), ID: uint64(field(2)), Time: time.UnixMicro(field(3))}
		if !yield(run{int(field(0)), commit}, nil) {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		yield(run{}, err)
	}
}
