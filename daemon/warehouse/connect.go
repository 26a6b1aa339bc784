// Package warehouse connects to the warehouse, and reads the views of the schema rowmill for the commands, the metrics
// and the status page. For example, [Parse] reads the warehouse's URL, and [Address.Pool] returns a pool whose sessions
// have rowmill's settings.
package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/drivers/dsn"
	"github.com/rowmill/rowmill/drivers/libpq"
	"github.com/rowmill/rowmill/drivers/pgstream"
)

// ErrTransactionPooling means that the warehouse was reached through a pooler that shares sessions.
var ErrTransactionPooling = errors.New("the warehouse is behind a pooler in transaction mode, which passes neither " +
	"session locks nor LISTEN; connect to Postgres directly, or set pool_mode = session")

const connectTimeout = 10 * time.Second

// Address is a warehouse's parsed URL.
type Address struct {
	parsed   libpq.Address
	sessions *sessions
}

// Parse reads a postgres:// URL or a string of keyword=value pairs.
func Parse(url string) (Address, error) {
	url = strings.TrimSpace(url)
	if scheme, _, _ := strings.Cut(strings.ToLower(url), "://"); dsn.HasScheme(url) && scheme != "postgres" && scheme != "postgresql" {
		return Address{}, fmt.Errorf("the warehouse must be Postgres, with a URL that starts with postgres://, not %s://", scheme)
	}
	parsed, err := libpq.Parse(url, nil)
	if err != nil {
		return Address{}, fmt.Errorf("the warehouse's URL: %w", err)
	}
	return Address{parsed, &sessions{open: map[*pgconn.PgConn]*session{}}}, nil
}

// Password is what must be kept out of logs.
func (a Address) Password() string { return a.parsed.Config().Password }

// Pool returns a pool of at most size connections, which show in pg_stat_activity
// under the application's name. It connects when it is first used.
func (a Address) Pool(application string, size int) (pool *pgxpool.Pool, err error) {
	config := a.parsed.PoolConfig()
	config.MaxConns, config.MinConns, config.MinIdleConns = int32(size), 0, 0
	config.MaxConnIdleTime = 5 * time.Minute
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	config.ConnConfig.RuntimeParams["application_name"] = application
	if len(a.parsed.Places()) > 1 && config.ConnConfig.ValidateConnect == nil {
		config.ConnConfig.ValidateConnect = requireWritable
	}
	keepsConnection := config.ConnConfig.OnPgError
	config.ConnConfig.OnPgError = func(conn *pgconn.PgConn, refusal *pgconn.PgError) bool {
		if refusal.Code == pgstream.ReadOnlyState && !isReadOnly(conn) {
			// The server may have turned read-only behind a pooler that does not pass that on.
			pool.Reset()
		}
		return keepsConnection(conn, refusal)
	}
	var sessionsAreKept atomic.Bool
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		a.sessions.add(conn.PgConn())
		return prepareSession(ctx, conn, &sessionsAreKept)
	}
	config.PrepareConn = func(_ context.Context, conn *pgx.Conn) (bool, error) { return a.sessions.admit(conn.PgConn()), nil }
	config.BeforeClose = func(conn *pgx.Conn) { a.sessions.noticeDemotion(conn.PgConn()) }
	return pgxpool.NewWithConfig(context.Background(), config)
}

// prepareSession applies rowmill's settings to a new session. Behind a pooler such as PgBouncer, it first checks, once
// for each pool, that the pooler gives each client a session of its own.
func prepareSession(ctx context.Context, conn *pgx.Conn, sessionsAreKept *atomic.Bool) error {
	// A pooler reports a made-up process id to its client, so the ids match only on a direct connection.
	isDirect, err := applySettings(ctx, conn, fmt.Sprintf("pg_backend_pid() = %d", conn.PgConn().PID()))
	if err != nil || isDirect {
		return err
	}
	if !sessionsAreKept.Load() {
		if err := probeSessions(ctx, conn); err != nil {
			return err
		}
		sessionsAreKept.Store(true)
	}
	if _, err := applySettings(ctx, conn, "true"); err != nil {
		return err
	}
	// A pooler may replace the application_name that was given at start-up. Other rowmill processes need it to
	// recognize this one's sessions.
	_, err = conn.Exec(ctx, `select set_config('application_name', $1, false)`, pgx.QueryExecModeExec, conn.Config().RuntimeParams["application_name"])
	return err
}

// probeSessions checks that two clients of a pooler each keep a server process to themselves.
func probeSessions(ctx context.Context, first *pgx.Conn) error {
	second, err := pgx.ConnectConfig(ctx, first.Config())
	if err != nil {
		return err
	}
	defer second.Close(ctx)
	owners := map[int]*pgx.Conn{}
	// The order is irregular, so that a pooler which hands out its connections round-robin cannot pass by chance.
	for _, conn := range []*pgx.Conn{first, second, second, first, first, second, first} {
		var pid int
		if err := conn.QueryRow(ctx, "select pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&pid); err != nil {
			return err
		}
		if owner, seen := owners[pid]; seen && owner != conn || !seen && len(owners) == 2 {
			return ErrTransactionPooling
		}
		owners[pid] = conn
	}
	return nil
}

// CanCreateSchema returns an error if the schema rowmill is missing and the role may not create it. It changes nothing.
func CanCreateSchema(ctx context.Context, pool *pgxpool.Pool) error {
	var (
		can            bool
		role, database string
	)
	err := pool.QueryRow(ctx, `select to_regnamespace('rowmill') is not null or has_database_privilege(current_database(), 'create'),
		quote_ident(current_user), quote_ident(current_database())`).Scan(&can, &role, &database)
	if err != nil || can {
		return err
	}
	return fmt.Errorf("the warehouse has no schema rowmill, and the role %s may not create it; "+
		"grant create on database %s to %[1]s, or create the schema with that role as its owner", role, database)
}

// Warn logs the error, if any, of some background work that will be tried again. It ignores an outage of the warehouse,
// which the heartbeat reports.
func Warn(ctx context.Context, log *slog.Logger, message string, err error) {
	if err != nil && ctx.Err() == nil && !IsDown(err) {
		log.Warn(message, "error", err)
	}
}

// IsDown reports whether err means that the warehouse is unavailable for now, as opposed to an error that waiting will
// not fix. A read-only warehouse counts as down, since a failover looks like that.
func IsDown(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The classes are: connection faults, lack of resources, and a server that is starting or stopping.
		return refusal.Code == pgstream.ReadOnlyState || strings.HasPrefix(refusal.Code, "08") || strings.HasPrefix(refusal.Code, "53") || strings.HasPrefix(refusal.Code, "57")
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	return connecting || network || errors.Is(err, io.ErrUnexpectedEOF)
}
