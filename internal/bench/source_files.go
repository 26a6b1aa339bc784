package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// rowsPerSmallFile makes 10,000 files of a million rows.
const rowsPerSmallFile = 100

// buildFiles writes the reference's rows into a folder, as one CSV file or as many small ones.
func (s *source) buildFiles(ctx context.Context, dir string) (err error) {
	if s.folder, err = os.MkdirTemp(dir, "files-"); err != nil {
		return err
	}
	s.urls = []string{"dir:" + s.folder}
	s.closers = append(s.closers, func() { _ = os.RemoveAll(s.folder) })
	if s.engine == csvFile {
		return s.writeFiles(ctx, 0, s.rows)
	}
	return s.writeFiles(ctx, 0, rowsPerSmallFile)
}

// writeFiles writes the rows whose ids lie in the round'th stretch of the table's first size, with so many ids to a file.
func (s *source) writeFiles(ctx context.Context, round, perFile int) error {
	conn, err := pgconn.Connect(ctx, s.reference.URL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for after := round * s.rows; after < (round+1)*s.rows; after += perFile {
		file, err := os.Create(s.fileAfter(after))
		if err != nil {
			return err
		}
		_, err = conn.CopyTo(ctx, file, fmt.Sprintf("copy (select * from items where id > %d and id <= %d) to stdout (format csv, header)", after, after+perFile))
		// No tool is to wait for the file to settle.
		if err := errors.Join(err, file.Close(), os.Chtimes(file.Name(), time.Time{}, time.Now().Add(-time.Minute))); err != nil {
			return err
		}
	}
	return nil
}

// fileAfter is the path of the file whose rows follow an id.
func (s *source) fileAfter(id int) string { return filepath.Join(s.folder, fmt.Sprint(id, ".csv")) }

func (e engine) hasFiles() bool { return e == csvFile || e == csvFolder }
