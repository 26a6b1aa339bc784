package kept

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Input is the kept rows from which a batch can be replayed.
type Input struct {
	Rows *Set
	// Rejected has the same columns, and is nil or empty if no row was rejected. Its rows
	// are still at the source, so a replay must leave their last good versions in the table.
	Rejected *Set
	// Listed is nil unless the batch replaced the rows that have certain values, such as the rows of some files. It
	// then has those values.
	Listed *Set
}

// NewInput returns an empty Input that lasts as long as the scratch space.
func NewInput(scratch *rows.Scratch, columns []drivers.Column) *Input {
	return &Input{Rows: NewIn(scratch, columns), Rejected: NewIn(scratch, columns)}
}

// Save stores the input of a batch's transform.
func (in *Input) Save(ctx context.Context, conn *pgx.Conn, batch int64) error {
	if in.Rejected != nil && in.Rejected.Len() > 0 {
		if err := in.Rejected.Save(ctx, conn, batch, Rejected); err != nil {
			return err
		}
	}
	return in.Rows.Save(ctx, conn, batch, Fetched)
}

// Close frees the space.
func (in *Input) Close() {
	for _, set := range in.sets() {
		set.Close()
	}
}

// GiveTo makes scratch close the Input's sets.
func (in *Input) GiveTo(scratch *rows.Scratch) {
	for _, set := range in.sets() {
		scratch.Own(&set.Spool)
	}
}

func (in *Input) sets() []*Set {
	return slices.DeleteFunc([]*Set{in.Rows, in.Rejected, in.Listed}, func(set *Set) bool { return set == nil })
}
