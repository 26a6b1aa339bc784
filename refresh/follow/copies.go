package follow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
)

// refuseCopy fails if this warehouse may be a physical copy of another that reads the log under the same name. The two
// would share one replication slot, and each would miss the changes that the other had acknowledged.
//
// A copy can be suspected if the server's start time differs from the one that was stored when the log was last opened.
// That is also so after a restart or a failover. But in those cases nothing else is reading the log, and nothing has
// read past this warehouse's checkpoint, so the source is asked about that.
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
	// The error is retryable because the other reader may be a dead daemon's session, which the source ends within a
	// minute.
	return drivers.Retryable(fmt.Errorf("%s, and this warehouse was restarted, promoted or restored since it last read the log, so it leaves the slot alone. "+
		"If it is a copy of a warehouse that is still in use, rename its database, which gives it a slot of its own. "+
		"If it has taken that warehouse's place, stop any rowmill that writes to the former one, and run this at the source:\n  %s", sign, log.Removal(name)))
}

// readerName returns the name under which the log is opened. A source such as MySQL stores nothing under that name, and
// only uses it to end an older stream of the same name. The server's start time is then added, so that a copy of the
// warehouse does not end the original's stream.
func readerName(log drivers.ChangeLog, name string, serverStartedAt time.Time) string {
	if log.Removal(name) != "" {
		return name
	}
	return fmt.Sprint(name, "_", serverStartedAt.UnixMicro())
}
