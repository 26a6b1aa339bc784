package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/jobs"
	"github.com/rowmill/rowmill/daemon/patterns"
	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/refresh"
)

func (a *app) forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget DATASET",
		Short: "Delete a removed dataset's cursor and history",
		Long:  "Delete the cursor, history and kept rows of a dataset that is no longer in the config,\nor whose table a pattern matched and the source no longer has. Its table stays, unless --drop-table.",
		Example: `  rowmill forget old_orders
  rowmill forget old_orders --drop-table`,
		Args:              arguments("DATASET"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	dropTable := cmd.Flags().Bool("drop-table", false, "also drop the dataset's table")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := a.forget(cmd.Context(), args[0], *dropTable)
		if errors.Is(err, jobs.ErrNoDataset) {
			return wrongCall{err}
		}
		if err == nil {
			fmt.Fprintf(a.out, "%s: forgotten\n", name)
		}
		return err
	}
	return cmd
}

// forget takes the name of a dataset or of its table, and returns the dataset's.
func (a *app) forget(ctx context.Context, asked string, dropTable bool) (string, error) {
	conf, err := a.readConfig(true)
	if err != nil {
		return "", wrongCall{err}
	}
	if err := refuseConfigured(conf, asked); err != nil {
		return "", err
	}
	pool, err := a.warehouse(ctx)
	if err != nil {
		return "", err
	}
	if wasLeftOver, err := warehouse.ForgetLeftOver(ctx, pool, asked, false); wasLeftOver || err != nil {
		return asked, err
	}
	datasets, err := warehouse.Datasets(ctx, pool)
	if err != nil {
		return "", err
	}
	name, err := resolve(choicesAmong(datasets), asked, "the warehouse")
	if errors.Is(err, errUnknown) {
		// The view leaves out groups, and the former names of renamed datasets.
		name = asked
	} else if err != nil {
		return "", err
	}
	if conf, err = a.withPresentMatches(ctx, conf, name); err != nil {
		return "", err
	}
	if err := refuseConfigured(conf, name); err != nil {
		return "", err
	}
	wasMatched, err := patterns.Forget(ctx, pool, name)
	if err != nil {
		return "", err
	}
	err = a.withEngine(ctx, func(engine *refresh.Engine, conn *pgxpool.Conn) error {
		return jobs.Forget(ctx, engine, conn, name, dropTable)
	})
	if wasMatched && errors.Is(err, jobs.ErrNoDataset) {
		// The table came and went before any process had a dataset for it.
		err = nil
	}
	if at := slices.IndexFunc(datasets, func(d warehouse.Dataset) bool { return d.Name == name }); err == nil && at >= 0 {
		err = a.forgetLog(ctx, datasets[at].Source)
	}
	return name, err
}

// withPresentMatches reads the catalog if a pattern had the dataset's table when it was last read, since the table may have vanished by now.
func (a *app) withPresentMatches(ctx context.Context, conf *config.Config, name string) (*config.Config, error) {
	conf, err := a.withMatches(ctx, conf, recallMatches, nil)
	if err != nil {
		return nil, err
	}
	if d := conf.Datasets[name]; d == nil || d.Match == nil || d.Match.Gone {
		return conf, nil
	}
	if conf, err = a.config(); err != nil {
		return nil, err
	}
	return a.withMatches(ctx, conf, recordCatalog, func(p *config.Pattern) bool { return p.Covers(name) })
}

func refuseConfigured(conf *config.Config, name string) error {
	d, group := conf.Datasets[name], conf.Groups[name]
	switch {
	case group != nil:
		return wrongCallf("%s:%d: group %q is still in the config; remove it first", group.File, group.Line, name)
	case d != nil && d.Match == nil:
		return wrongCallf("%s:%d: dataset %q is still in the config; remove it first", d.File, d.Line, name)
	case d != nil && !d.Match.Gone:
		return wrongCallf("%s:%d: a pattern still matches the table %s; add it to exclude first", d.File, d.Line, d.SourceTable)
	default:
		return nil
	}
}
