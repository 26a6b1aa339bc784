package warehouse

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// sessionSettings make the server notice a client that is gone, and so free its locks. They also lift the role's time
// limits, since a session that listens or holds a lock is idle for days, and rowmill has its own timeouts.
// JIT is off, because compiling a query whose cost is overestimated takes far longer than running it.
//
// They are set by a query because PgBouncer refuses them as start-up parameters. A setting that the server is too old
// to have is left out.
const sessionSettings = `select set_config(name, value, false) from (values
	('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3'),
	('default_transaction_isolation', 'read committed'), ('statement_timeout', '0'), ('lock_timeout', '0'),
	('transaction_timeout', '0'), ('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'),
	('jit', 'off'), ('client_connection_check_interval', '%s')) settings (name, value)
	where current_setting(name, true) is not null and %s`

const invalidValueState = "22023"

// applySettings sets the session's settings if the SQL condition holds, and reports whether it did.
func applySettings(ctx context.Context, conn *pgx.Conn, condition string) (bool, error) {
	tag, err := conn.Exec(ctx, fmt.Sprintf(sessionSettings, "1s", condition))
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == invalidValueState {
		// A server on Windows cannot look for a lost client in the middle of a query.
		tag, err = conn.Exec(ctx, fmt.Sprintf(sessionSettings, "0", condition))
	}
	return tag.RowsAffected() > 0, err
}
