package kept

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Input is the rows from which a batch can be made again.
type Input struct {
	Rows *Set
	// Rejected has the same columns, and is nil or empty if no row was rejected. Its rows
	// are still at the source, so a replay must leave their last good versions in the table.
	Rejected *Set
	// Listed is nil unless the rows are all those that have one of some values. It then has the values.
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
	in.Rows.Close()
	if in.Rejected != nil {
		in.Rejected.Close()
	}
	if in.Listed != nil {
		in.Listed.Close()
	}
}
