// Package shop has the demo's sources: a small SQLite shop in which orders keep coming in, and its courier, which is in Postgres.
package shop

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"log/slog"
	"net/url"
	"time"

	_ "modernc.org/sqlite" // The driver "sqlite".
)

var (
	//go:embed open.sql
	openScript string
	//go:embed trade.sql
	tradeScript string
)

// Shop is an open database.
type Shop struct {
	*sql.DB
	// trade is the script for one second of its business.
	trade string
}

// Open creates and stocks the shop at an absolute path, unless it is there already.
func Open(ctx context.Context, path string) (Shop, error) {
	address := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)&_txlock=immediate"}
	shop, err := open(ctx, "sqlite", address.String(), openScript, tradeScript)
	if err != nil {
		return Shop{}, fmt.Errorf("sample shop %s: %w", path, err)
	}
	return shop, nil
}

func open(ctx context.Context, driver, address, setUp, trade string) (Shop, error) {
	db, err := sql.Open(driver, address)
	if err != nil {
		return Shop{}, err
	}
	shop := Shop{db, trade}
	if err := shop.run(ctx, setUp); err != nil {
		db.Close()
		return Shop{}, err
	}
	return shop, nil
}

// Trade changes the shop every second, until the context ends.
func (s Shop) Trade(ctx context.Context, log *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		if err := s.run(ctx, s.trade); err != nil && ctx.Err() == nil {
			log.Warn("the sample shop could not trade", "error", err)
		}
	}
}

func (s Shop) run(ctx context.Context, script string) error {
	tx, err := s.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, script); err != nil {
		return err
	}
	return tx.Commit()
}
