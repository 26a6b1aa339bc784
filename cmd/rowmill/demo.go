package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"github.com/rowmill/rowmill/cmd/rowmill/shop"
	examples "github.com/rowmill/rowmill/conf.d"
	"github.com/rowmill/rowmill/daemon"
)

const demoWelcome = `
rowmill is copying a small shop, which keeps changing, into a private Postgres. Ctrl-C stops it.

  Status page  http://%[1]s/
  Metrics      http://%[1]s/metrics
  Warehouse    psql '%[2]s'
                 select * from rowmill.datasets;
                 select * from shop.orders order by updated_at desc limit 5;
                 select * from courier.parcels order by id;  -- follows its source's log
  Config       %[3]s  (edit it; changes are picked up)
  Commands     export ROWMILL_WAREHOUSE='%[2]s' ROWMILL_CONF='%[3]s'
                 rowmill status

`

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try rowmill on a sample shop and a private warehouse",
		Long: `Run the daemon on the example config, with a dataset for each strategy, a sample SQLite shop
that keeps changing, a sample Postgres database whose log is followed, and an embedded warehouse.
Everything is kept in the folder "demo" under --data-dir; delete that to start afresh.
--conf and --warehouse are not used.`,
		Example: `  rowmill demo
  rowmill demo --listen 127.0.0.1:8080 --data-dir /tmp/rowmill`,
		Args: arguments(),
	}
	flags := a.daemonFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		folder, err := filepath.Abs(filepath.Join(a.dataDir, "demo"))
		if err != nil {
			return err
		}
		a.dataDir, a.conf, a.warehouseURL, flags.watch = folder, filepath.Join(folder, "conf.d"), embedded, true
		a.folder = a.conf
		if _, err := os.Stat(a.conf); errors.Is(err, fs.ErrNotExist) {
			if err := os.CopyFS(a.conf, examples.Files); err != nil {
				return err
			}
		}
		sample, err := shop.Open(cmd.Context(), filepath.Join(folder, "shop.db"))
		if err != nil {
			return err
		}
		defer sample.Close()
		server, err := a.startEmbedded(cmd.Context())
		if err != nil {
			return err
		}
		a.warehouseURL = server.URL()
		courier, err := shop.OpenCourier(cmd.Context(), server, a.conf)
		if err != nil {
			return err
		}
		defer courier.Close()
		options, err := a.daemonOptions(cmd.Context(), flags)
		if err != nil {
			return err
		}
		fmt.Fprintf(a.out, demoWelcome, options.Listener.Addr(), a.warehouseURL, a.conf)

		ctx, stop := context.WithCancel(cmd.Context())
		var trading sync.WaitGroup
		defer trading.Wait()
		defer stop()
		trading.Go(func() { sample.Trade(ctx, a.log) })
		trading.Go(func() { courier.Trade(ctx, a.log) })
		return daemon.Run(ctx, options)
	}
	return cmd
}
