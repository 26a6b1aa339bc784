package follow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
)

// refuseCopy fails if this warehouse may be a physical copy of another that reads the log under the same name.
//
// Such a copy runs on a server that started at another time than the one which last opened the log. So does the warehouse
// itself after a restart or a failover, but then nothing else is reading the log, and nothing has read past its checkpoint.
func refuseCopy(ctx context.Context, conn *pgx.Conn, log drivers.ChangeLog, source, name string) error {
	var from drivers.Checkpoint
	err := conn.QueryRow(ctx, `select checkpoint from rowmill.log where source = $1 and name = $2 and server_started_at <> pg_postmaster_start_time()`,
		source, name).Scan(&from)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	sign, err := log.OtherReader(ctx, name, from)
	if err != nil || sign == "" {
		return atSource(err)
	}
	// A session that a dead daemon left at the source ends within a minute.
	return drivers.Retryable(fmt.Errorf("%s, and this warehouse was restarted, promoted or restored since it last read the log, so it leaves the slot alone. "+
		"If it is a copy of a warehouse that is still in use, rename its database, which gives it a slot of its own. "+
		"If it has taken that warehouse's place, stop any rowmill that writes to the former one, and run this at the source:\n  %s", sign, log.Removal(name)))
}

// readerName is the name under which the log is opened. A source that keeps nothing under it only ends an older stream of the same name,
// which must not be that of a warehouse from which this one was copied.
func readerName(log drivers.ChangeLog, name string, serverStartedAt time.Time) string {
	if log.Removal(name) != "" {
		return name
	}
	return fmt.Sprint(name, "_", serverStartedAt.UnixMicro())
}
