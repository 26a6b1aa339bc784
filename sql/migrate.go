// Package sql creates and upgrades the schema rowmill, in which the warehouse keeps all of rowmill's state.
//
// The folder migrations has the schema's tables, views and functions, in numbered files that [Migrate] runs in order. A
// file that has been released is never edited. To change a function, add a file that replaces it. The same schema holds
// the tables of River, the job queue, which River migrates itself.
package sql

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// Schema is where rowmill's and River's objects live.
const Schema = "rowmill"

const (
	undefinedTable = "42P01"
	deadlock       = "40P01"
)

// migrationAttempts bounds how often the migrations are run, if they keep deadlocking.
const migrationAttempts = 10

func hasState(err error, state string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == state
}

// ErrNewerSchema means that a later release has migrated the warehouse.
var ErrNewerSchema = errors.New("the warehouse's schema is newer than this rowmill")

//go:embed migrations/*.sql
var migrations embed.FS

// Migrate brings the schema up to date. Any number of processes may call it at
// once. When there is nothing to do it costs one query and takes no lock.
func Migrate(ctx context.Context, pool *pgxpool.Pool) error {
	if current, err := IsCurrent(ctx, pool); current || err != nil {
		return err
	}
	// The lock has a connection of its own, so that closing it is sure to unlock.
	lock, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer lock.Close(context.WithoutCancel(ctx))
	if _, err := lock.Exec(ctx, `select pg_advisory_lock(hashtextextended('rowmill migration', 0))`); err != nil {
		return err
	}
	if current, err := IsCurrent(ctx, pool); current || err != nil {
		return err
	}
	if err := createSchema(ctx, lock); err != nil {
		return err
	}
	if err := migrateRiver(ctx, pool); err != nil {
		return fmt.Errorf("migrating River's tables: %w", err)
	}
	if err := migrateOwn(ctx, pool); err != nil {
		return fmt.Errorf("migrating schema %s: %w", Schema, err)
	}
	return nil
}

// IsCurrent reports whether Migrate would have nothing to do.
func IsCurrent(ctx context.Context, pool *pgxpool.Pool) (bool, error) {
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		return false, err
	}
	want, err := goose.NumericComponent(files[len(files)-1].Name())
	if err != nil {
		return false, err
	}
	river, err := riverMigrator(pool)
	if err != nil {
		return false, err
	}
	shipped := river.AllVersions()
	wantRiver := shipped[len(shipped)-1].Version

	var (
		have      int64
		haveRiver int
	)
	err = pool.QueryRow(ctx, `select (select coalesce(max(version_id), 0) from rowmill.migration), (select coalesce(max(version), 0) from rowmill.river_migration)`,
		pgx.QueryExecModeExec).Scan(&have, &haveRiver)
	if hasState(err, undefinedTable) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("reading the version of schema %s: %w", Schema, err)
	}
	if have > want {
		return false, fmt.Errorf("%w (version %d, not %d); upgrade rowmill", ErrNewerSchema, have, want)
	}
	if haveRiver > wantRiver {
		return false, fmt.Errorf("%w (River's version %d, not %d); upgrade rowmill", ErrNewerSchema, haveRiver, wantRiver)
	}
	return have == want && haveRiver == wantRiver, nil
}

// createSchema creates the schema if it is missing. It checks first, because "create schema if not exists" needs the
// CREATE privilege even when the schema exists.
func createSchema(ctx context.Context, conn *pgx.Conn) error {
	var exists bool
	if err := conn.QueryRow(ctx, `select to_regnamespace('rowmill') is not null`).Scan(&exists); err != nil || exists {
		return err
	}
	if _, err := conn.Exec(ctx, `create schema rowmill`); err != nil {
		return fmt.Errorf("creating schema %s (grant this role CREATE on the database, or create the schema with it as owner): %w", Schema, err)
	}
	return nil
}

func riverMigrator(pool *pgxpool.Pool) (*rivermigrate.Migrator[pgx.Tx], error) {
	return rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Schema: Schema, Logger: slog.New(slog.DiscardHandler)})
}

func migrateRiver(ctx context.Context, pool *pgxpool.Pool) error {
	migrator, err := riverMigrator(pool)
	if err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

func migrateOwn(ctx context.Context, pool *pgxpool.Pool) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files, goose.WithTableName(Schema+".migration"))
	if err != nil {
		return err
	}
	// A migration can deadlock with a reader, because a query locks a view before its tables and a migration locks them
	// the other way round. Each migration is one transaction, so it is safe to try again.
	for range migrationAttempts {
		if _, err = provider.Up(ctx); !hasState(err, deadlock) {
			break
		}
	}
	return err
}
