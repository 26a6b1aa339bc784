package statuspage

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// The most schema changes that are listed for all datasets, and for one.
const (
	changesOfAll = 200
	changesOfOne = 20
)

// schemaChange is a row of rowmill.schema_changes.
type schemaChange struct {
	ID, Batch                       int64
	At                              time.Time
	Dataset, Column, Change, Action string
}

const selectChanges = `select id, batch_id, changed_at, dataset, column_name, change, action from rowmill.schema_changes `

func (s *site) changes(ctx context.Context, _ query) (any, error) {
	rows, _ := s.Warehouse.Query(ctx, selectChanges+`order by id desc limit $1`, changesOfAll)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[schemaChange])
}

func (s *site) changesOf(ctx context.Context, dataset string) ([]schemaChange, error) {
	rows, _ := s.Warehouse.Query(ctx, selectChanges+`where dataset = $1 order by id desc limit $2`, dataset, changesOfOne)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[schemaChange])
}
