package cursor

import (
	"context"
	"math"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/spill"
)

// Seen is the Store of one dataset in the warehouse, the table rowmill.seen. A chunk
// that is dropped stays there for as long as a rewind could need it.
type Seen struct {
	Conn    *pgx.Conn
	Dataset string
}

// Load implements Store.
func (s Seen) Load(ctx context.Context, from int64, visit func(id int64, data []byte) error) error {
	chunks, _ := s.Conn.Query(ctx,
		`select id, data from rowmill.seen where dataset = $1 and high >= $2 and dropped_by is null`, s.Dataset, from)
	var id int64
	var data []byte
	_, err := pgx.ForEachRow(chunks, []any{&id, &data}, func() error { return visit(id, data) })
	return err
}

// Add implements Store.
func (s Seen) Add(ctx context.Context, batch, high int64, data []byte) error {
	_, err := s.Conn.Exec(ctx, `insert into rowmill.seen (dataset, high, added_by, data) values ($1, $2, $3, $4)`,
		s.Dataset, high, batch, data)
	return err
}

// Drop implements Store.
func (s Seen) Drop(ctx context.Context, batch int64, ids []int64, below int64) error {
	_, err := s.Conn.Exec(ctx, `update rowmill.seen set dropped_by = $2
		where dataset = $1 and dropped_by is null and (id = any($3) or high < $4)`, s.Dataset, batch, ids, below)
	return err
}

// Clear implements Store.
func (s Seen) Clear(ctx context.Context, batch int64) error {
	_, err := s.Conn.Exec(ctx, `update rowmill.seen set dropped_by = $2 where dataset = $1 and dropped_by is null`, s.Dataset, batch)
	return err
}

// Forget drops the fingerprints of these groups, so that their rows are loaded again if they come back.
func (s Seen) Forget(ctx context.Context, batch int64, groups map[uint64]bool) error {
	found, _ := s.Conn.Query(ctx, `select id from rowmill.seen where dataset = $1 and dropped_by is null`, s.Dataset)
	ids, err := pgx.CollectRows(found, pgx.RowTo[int64])
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := s.forgetInChunk(ctx, batch, id, groups); err != nil {
			return err
		}
	}
	return nil
}

func (s Seen) forgetInChunk(ctx context.Context, batch, id int64, groups map[uint64]bool) error {
	var data []byte
	if err := s.Conn.QueryRow(ctx, `select data from rowmill.seen where id = $1`, id).Scan(&data); err != nil {
		return err
	}
	rest := chunkWriter{store: s, batch: batch}
	changed := false
	err := decodeChunk(data, func(fingerprint spill.Record) {
		if groups[fingerprint.Group] {
			changed = true
		} else {
			rest.pending = append(rest.pending, fingerprint)
		}
	})
	if err != nil || !changed {
		return err
	}
	if err := s.Drop(ctx, batch, []int64{id}, math.MinInt64); err != nil {
		return err
	}
	return rest.flush(ctx)
}
