package follow

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
)

const (
	// backlogPerCommit is about how many bytes of a backlog one commit writes, since the other tables wait meanwhile.
	backlogPerCommit = 4 << 20
	// mostBlockedBacklog is the largest backlog, in bytes, that is kept for a table which someone has locked. Beyond
	// that, comparing the table is cheaper.
	mostBlockedBacklog = 1 << 30
	piecesPerRead      = 16
)

func columnsDigest(columns []drivers.Column) string { return digest(fmt.Sprintf("%q", columns)) }

// saveBacklog adds changes to the end of a dataset's backlog.
func saveBacklog(ctx context.Context, conn *pgx.Conn, dataset string, changes pieces) error {
	var encoded bytes.Buffer
	return changes(func(p *piece) error {
		encoded.Reset()
		if err := gob.NewEncoder(&encoded).Encode(p); err != nil {
			return err
		}
		_, err := conn.Exec(ctx, `insert into rowmill.backlog (dataset, piece) values ($1, $2)`, dataset, encoded.Bytes())
		return err
	})
}

// portion says how much of a backlog to read, from its start.
type portion struct {
	// lastID is the highest id of a piece to read.
	lastID int64
	// enough is a number of bytes. Once they have been read, the portion is cut at the end of the next window.
	enough int
}

// presentBacklog returns the portion that the backlogs of some datasets of one source have now. The log's session may
// add to them at any time, but it commits whole windows, so this portion ends at the same place in the log for all.
func presentBacklog(ctx context.Context, conn *pgx.Conn, datasets []string) (portion, error) {
	present := portion{enough: math.MaxInt}
	err := conn.QueryRow(ctx, `select coalesce(max(id), 0) from rowmill.backlog where dataset = any ($1)`, datasets).Scan(&present.lastID)
	return present, err
}

// readBacklog yields the pieces of a portion in order. It returns the id of the last one, and whether the portion was
// cut for its size.
func readBacklog(ctx context.Context, conn *pgx.Conn, dataset string, wanted portion, yield func(*piece) error) (last int64, isCut bool, err error) {
	type stored struct {
		ID    int64
		Piece []byte
	}
	enough := wanted.enough
	for {
		found, _ := conn.Query(ctx, `select id, piece from rowmill.backlog where dataset = $1 and id > $2 and id <= $3 order by id limit $4`,
			dataset, last, wanted.lastID, piecesPerRead)
		some, err := pgx.CollectRows(found, pgx.RowToStructByPos[stored])
		if err != nil || len(some) == 0 {
			return last, false, err
		}
		for _, one := range some {
			var p piece
			if err := gob.NewDecoder(bytes.NewReader(one.Piece)).Decode(&p); err != nil {
				return last, false, err
			}
			if err := yield(&p); err != nil {
				return last, false, err
			}
			last, enough = one.ID, enough-len(one.Piece)
			if enough <= 0 && p.IsLast {
				return last, true, nil
			}
		}
	}
}

// takeBacklog is like readBacklog, but deletes the pieces afterwards. It sets isCut if it stopped early.
func takeBacklog(ctx context.Context, conn *pgx.Conn, dataset string, wanted portion, isCut *bool) pieces {
	return func(yield func(*piece) error) error {
		last, cut, err := readBacklog(ctx, conn, dataset, wanted, yield)
		if err != nil {
			return err
		}
		*isCut = *isCut || cut
		_, err = conn.Exec(ctx, `delete from rowmill.backlog where dataset = $1 and id <= $2`, dataset, last)
		return err
	}
}

// shareOfBacklog takes as much of an opened table's backlog as one commit should write. A table that may have a foreign
// key to or from another takes all of it, because the foreign key need not hold between two tables that are at
// different positions in the log.
func (u *update) shareOfBacklog(ctx context.Context, conn *pgx.Conn, isCut *bool) pieces {
	return func(yield func(*piece) error) error {
		share := portion{lastID: math.MaxInt64, enough: backlogPerCommit}
		if u.resumed.Table.Watched {
			share.enough = math.MaxInt
		}
		return takeBacklog(ctx, conn, u.Name, share, isCut)(yield)
	}
}

func backlogSize(ctx context.Context, conn *pgx.Conn, dataset string) (size int64, err error) {
	err = conn.QueryRow(ctx, `select coalesce(sum(length(piece)), 0) from rowmill.backlog where dataset = $1`, dataset).Scan(&size)
	return size, err
}
