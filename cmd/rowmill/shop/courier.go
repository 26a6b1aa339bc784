package shop

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // The driver "pgx".

	"github.com/rowmill/rowmill/daemon/localpg"
)

var (
	//go:embed courier_open.sql
	courierOpenScript string
	//go:embed courier_trade.sql
	courierTradeScript string
	//go:embed courier.toml
	courierConfig []byte
)

// OpenCourier creates the courier's database on the demo's server, unless it is there already, and adds it to the config folder.
func OpenCourier(ctx context.Context, server *localpg.Server, conf string) (_ Shop, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("sample courier: %w", err)
		}
	}()
	if err := allowFollowing(ctx, server); err != nil {
		return Shop{}, err
	}
	url, err := server.CreateDatabase(ctx, "courier")
	if err != nil {
		return Shop{}, err
	}
	if err := writeCourierConfig(conf, url); err != nil {
		return Shop{}, err
	}
	return open(ctx, "pgx", url, courierOpenScript, courierTradeScript)
}

// allowFollowing stores the settings with the server's data. Any command may be the next to start
// the server, and Postgres does not start with a replication slot that its wal_level is too low for.
func allowFollowing(ctx context.Context, server *localpg.Server) error {
	conn, err := pgx.Connect(ctx, server.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var level string
	if err := conn.QueryRow(ctx, `show wal_level`).Scan(&level); err != nil || level == "logical" {
		return err
	}
	for _, setting := range []string{`max_slot_wal_keep_size = '256MB'`, `wal_level = logical`} {
		if _, err := conn.Exec(ctx, `alter system set `+setting); err != nil {
			return err
		}
	}
	return server.Restart(ctx)
}

// writeCourierConfig writes the URL each time, since the server's port can change. It writes the datasets only the first time, since they are the user's to edit or remove.
func writeCourierConfig(conf, url string) error {
	urlFile := filepath.Join(conf, "..", "courier.url")
	if _, err := os.Stat(urlFile); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(filepath.Join(conf, "courier.toml"), courierConfig, 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(urlFile, []byte(url+"\n"), 0o600)
}
