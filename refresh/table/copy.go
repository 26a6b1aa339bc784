package table

import (
	"context"
	"io"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Copy streams rows into the columns of a relation, given as SQL. The rows must not use the connection.
func Copy(ctx context.Context, conn *pgx.Conn, relation string, columns []string, stream rows.Stream) (int64, error) {
	return copyIn(ctx, conn, stream, func() (string, error) { return copySQL(relation, columns, ""), nil })
}

func copySQL(relation string, columns []string, options string) string {
	return "copy " + relation + " (" + list("", columns) + ") from stdin (format binary" + options + ")"
}

// copyIn sends a stream to the warehouse with COPY. It calls start for the statement when the first rows come, and does
// nothing if there are none.
func copyIn(ctx context.Context, conn *pgx.Conn, stream rows.Stream, start func() (string, error)) (n int64, err error) {
	var pipe *io.PipeWriter
	done := make(chan error, 1)
	defer func() {
		// This also runs on a panic. Closing the pipe with an error aborts the COPY, so that part of the rows cannot
		// pass for all of them.
		if pipe != nil {
			pipe.CloseWithError(io.ErrClosedPipe)
			if copyErr := <-done; err == nil {
				err = copyErr
			}
		}
	}()
	err = stream(func(buf *pgcopy.Buffer) error {
		if pipe == nil {
			sql, err := start()
			if err != nil {
				return err
			}
			var reader *io.PipeReader
			reader, pipe = io.Pipe()
			go func() {
				_, err := conn.PgConn().CopyFrom(ctx, reader, sql)
				reader.CloseWithError(err)
				done <- err
			}()
			if _, err := io.WriteString(pipe, pgcopy.Header); err != nil {
				return err
			}
		}
		n += int64(buf.Len())
		_, err := pipe.Write(buf.Data)
		return err
	})
	if err == nil && pipe != nil {
		_, err = io.WriteString(pipe, pgcopy.Trailer)
		pipe.Close()
	}
	return n, err
}
