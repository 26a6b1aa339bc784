package ledger

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

var rejectColumns = []drivers.Column{{Name: "column_name", Type: pgcopy.Text}, {Name: "reason", Type: pgcopy.Text}, {Name: "record", Type: pgcopy.JSONB}}

// Rejects are the rows that on_bad_value kept out of a table, on their way to rowmill.rejects. They must be closed.
type Rejects struct{ spool rows.Spool }

// Add appends one. The record is a JSON object of the row's values.
func (r *Rejects) Add(column, reason string, record []byte) error {
	var buf pgcopy.Buffer
	buf.StartRow(len(rejectColumns))
	buf.String(column)
	buf.String(reason)
	buf.JSONB(record)
	buf.EndRow()
	return r.spool.AddRow(&buf, 0)
}

// Close frees the space.
func (r *Rejects) Close() { r.spool.Close() }

// Save stores the rejects of a batch. It leaves out any that an earlier batch of the dataset has stored, since a
// dataset that reads the same rows at every refresh would otherwise store them each time.
func (r *Rejects) Save(ctx context.Context, conn *pgx.Conn, dataset string, batch int64) error {
	stage, err := table.NewStage(ctx, conn, rows.Result{Columns: rejectColumns, Rows: r.spool.Stream})
	if err != nil || stage.Rows == 0 {
		return err
	}
	_, err = conn.Exec(ctx, `insert into rowmill.reject (batch_id, column_name, reason, record)
		select $2, s.column_name, s.reason, s.record from `+stage.SQL+` s
		where not exists (select from rowmill.reject r join rowmill.batch b on b.id = r.batch_id
			where r.record = s.record and r.column_name = s.column_name and b.dataset = $1)`,
		pgx.QueryExecModeDescribeExec, dataset, batch)
	return err
}

// StandingRejects counts the rejects that still stand: the rejected rows of which no later version has been loaded. For
// example, if order 7 is rejected, Count is 1 until order 7 is corrected at the source and read again.
type StandingRejects struct {
	Count int64 `json:"count"`
	// Rows has the hashes of the rejects' primary keys, for up to mostKnownRejects of them. Other rejects, and those
	// with no primary key, are only counted.
	Rows []uint64 `json:"rows,omitempty"`
	// Files has the rejects of each file, by the file's name, for up to mostKnownRejects files.
	Files map[string]StandingRejects `json:"files,omitempty"`
}

const mostKnownRejects = 1000

// Add counts a rejected row. hash is the hash of its primary key, or 0 if it has none.
func (s *StandingRejects) Add(hash uint64) {
	if hash != 0 && slices.Contains(s.Rows, hash) {
		return
	}
	s.Count++
	if hash != 0 && len(s.Rows) < mostKnownRejects {
		s.Rows = append(s.Rows, hash)
	}
}

// AddFromFile is Add for a row of a file.
func (s *StandingRejects) AddFromFile(hash uint64, file string) {
	s.Add(hash)
	if !slices.Contains(s.Rows, hash) {
		// The list of hashes is full, so the row was only counted. The file's own list must agree.
		hash = 0
	}
	own := s.Files[file]
	own.Add(hash)
	s.setFile(file, own)
}

func (s *StandingRejects) setFile(file string, own StandingRejects) {
	if s.Files == nil {
		s.Files = map[string]StandingRejects{}
	}
	if _, isKnown := s.Files[file]; isKnown || len(s.Files) < mostKnownRejects {
		s.Files[file] = own
	}
}

// WithoutFiles returns the rejects that stand after a batch has read some files. isReadAgain is the Files of a
// feed.Advance. If it is true for a file, that file's rejects are dropped. If it is false, the file was overwritten:
// its old rejects still stand, but no longer belong to that name.
func (s StandingRejects) WithoutFiles(isReadAgain map[string]bool) StandingRejects {
	s.Rows, s.Files = slices.Clone(s.Rows), maps.Clone(s.Files)
	for file, own := range s.Files {
		again, isRead := isReadAgain[file]
		if isRead {
			delete(s.Files, file)
		}
		if again {
			keyed := len(s.Rows)
			s.Rows = slices.DeleteFunc(s.Rows, func(hash uint64) bool { return slices.Contains(own.Rows, hash) })
			s.Count -= int64(keyed-len(s.Rows)) + own.Count - int64(len(own.Rows))
		}
	}
	return s
}

// Then returns the rejects that stand after a batch. readAgain has the hashes of the rejected rows that the batch read
// again, which are dropped, and made are the batch's own rejects, which are added.
func (s StandingRejects) Then(readAgain map[uint64]bool, made StandingRejects) StandingRejects {
	next := StandingRejects{Count: s.Count - int64(len(s.Rows)) + made.Count - int64(len(made.Rows))}
	for _, hash := range s.Rows {
		if !readAgain[hash] {
			next.Add(hash)
		}
	}
	for _, hash := range made.Rows {
		next.Add(hash)
	}
	stands := func(hash uint64) bool { return slices.Contains(next.Rows, hash) }
	for _, files := range []map[string]StandingRejects{s.Files, made.Files} {
		for file, own := range files {
			if own.Count > int64(len(own.Rows)) || slices.ContainsFunc(own.Rows, stands) {
				next.setFile(file, own)
			}
		}
	}
	return next
}

// WithoutKeys returns the count alone, without the hashes of the primary keys. Only a batch that reads everything can
// then clear it.
func (s StandingRejects) WithoutKeys() StandingRejects { return StandingRejects{Count: s.Count} }
