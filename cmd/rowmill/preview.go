package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh"
)

const (
	mostPreviewRows = 10_000
	widestCell      = 40
)

// preview is what --json prints.
type preview struct {
	refresh.Sample
	Plan *plan `json:"plan,omitempty"`
}

type plan struct {
	Read         int64    `json:"rows_read"`
	Inserted     int64    `json:"rows_inserted"`
	Updated      int64    `json:"rows_updated"`
	Deleted      int64    `json:"rows_deleted"`
	Rejected     int64    `json:"rows_rejected"`
	Mended       int64    `json:"rows_mended"`
	TableChanges []string `json:"table_changes"`
	// ChangingParent names an ancestor in the dataset's group whose rows would change. The counts go by its table as it is.
	ChangingParent string `json:"changing_parent,omitempty"`
}

func (a *app) previewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preview DATASET",
		Short: "Show what a refresh would send and load",
		Long: `Show the statement that the next refresh would send, its columns and types, and its first rows.
No row, cursor or batch is written. Without a warehouse it shows a first refresh, before any transform.`,
		Example: `  rowmill preview orders
  rowmill preview orders --plan
  rowmill preview orders --rows 100 --json`,
		Args:              arguments("DATASET"),
		ValidArgsFunction: a.completeDatasets,
	}
	limit := cmd.Flags().Uint16P("rows", "n", 10, "how many rows to show")
	withPlan := cmd.Flags().Bool("plan", false, "also read the whole result, and count what would change")
	a.jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *limit > mostPreviewRows {
			return wrongCallf("--rows is at most %d", mostPreviewRows)
		}
		conf, names, err := a.configured(&selection{}, args[0])
		if err != nil {
			return err
		}
		previews := map[string]preview{}
		for i, name := range names {
			if previews[name], err = a.preview(cmd.Context(), conf, name, int(*limit), *withPlan); err != nil {
				return err
			}
			if a.json {
				continue
			}
			if i > 0 {
				fmt.Fprintln(a.out)
			}
			if name != args[0] {
				fmt.Fprintf(a.out, "%s:\n", name)
			}
			if err := a.printPreview(previews[name]); err != nil {
				return err
			}
		}
		if a.json {
			return printByDataset(a, args[0], previews)
		}
		return nil
	}
	return cmd
}

func (a *app) preview(ctx context.Context, conf *config.Config, name string, limit int, withPlan bool) (shown preview, err error) {
	pool, err := a.warehouseIfReady(ctx, conf.Sources[conf.Datasets[name].Source])
	if err == nil && withPlan {
		pool, err = a.warehouse(ctx)
	}
	if err != nil {
		return shown, err
	}
	shown.Sample, err = a.sample(ctx, pool, conf, name, limit)
	if err == nil && withPlan {
		shown.Plan, err = a.plan(ctx, conf, name)
	}
	if err != nil {
		return shown, fmt.Errorf("%s: %w", name, err)
	}
	return shown, nil
}

// sample reads a dataset's first rows. The pool may be nil.
func (a *app) sample(ctx context.Context, pool *pgxpool.Pool, conf *config.Config, name string, limit int) (refresh.Sample, error) {
	member, request, err := a.withAncestors(conf, name)
	if err != nil {
		return refresh.Sample{}, err
	}
	if pool == nil {
		return refresh.Preview(ctx, member, request, nil, limit)
	}
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return refresh.Sample{}, err
	}
	defer conn.Release()
	return refresh.Preview(ctx, member, request, conn.Conn(), limit)
}

// withAncestors is request, with the member's parent, that one's parent, and so on.
func (a *app) withAncestors(conf *config.Config, name string) (refresh.Member, refresh.Request, error) {
	member, request, err := a.request(conf, name)
	if err != nil || member.Dataset.ForEach == nil {
		return member, request, err
	}
	parent, _, err := a.withAncestors(conf, member.Dataset.ForEach.Dataset)
	member.Parent, member.InParentsGroup = &parent, parentInGroup(conf, name) != ""
	return member, request, err
}

func (a *app) plan(ctx context.Context, conf *config.Config, name string) (*plan, error) {
	var f refresh.Forecast
	err := a.betweenRefreshes(ctx, conf, name, func(engine *refresh.Engine, conn *pgx.Conn, member refresh.Member, request refresh.Request) (err error) {
		f, err = engine.Plan(ctx, conn, member, request)
		return err
	})
	own := &plan{f.Read, f.Inserted, f.Updated, f.Deleted, f.Rejected, f.Mended, append([]string{}, f.Changes...), ""}
	parent := parentInGroup(conf, name)
	if err != nil || parent == "" {
		return own, err
	}
	above, err := a.plan(ctx, conf, parent)
	if err != nil {
		return nil, fmt.Errorf("its parent %q: %w", parent, err)
	}
	own.ChangingParent = above.ChangingParent
	if above.Inserted+above.Updated+above.Deleted > 0 {
		own.ChangingParent = parent
	}
	return own, nil
}

// parentInGroup returns the name of a dataset's parent if they are in one group, and otherwise "".
func parentInGroup(conf *config.Config, name string) string {
	child := conf.Datasets[name]
	if child.ForEach == nil || child.Group == "" || conf.Datasets[child.ForEach.Dataset].Group != child.Group {
		return ""
	}
	return child.ForEach.Dataset
}

func (a *app) printPreview(shown preview) error {
	if shown.Statement != "" {
		fmt.Fprintf(a.out, "  %s\n\n", indented(shown.Statement))
	}
	var (
		names         []string
		columns, rows [][]string
	)
	header := []string{"COLUMN", "TYPE"}
	if slices.ContainsFunc(shown.Columns, func(column drivers.Column) bool { return column.Native != "" }) {
		header = append(header, "AT THE SOURCE")
	}
	for _, column := range shown.Columns {
		names, columns = append(names, column.Name), append(columns, []string{column.Name, string(column.Type), column.Native}[:len(header)])
	}
	for _, values := range shown.Rows {
		row := make([]string, len(values))
		for i, value := range values {
			if row[i] = "NULL"; value != nil {
				row[i] = fmt.Sprintf("%.*s", widestCell, *value)
			}
			if value != nil && len(row[i]) < len(*value) {
				row[i] += "…"
			}
		}
		rows = append(rows, row)
	}
	if err := a.printTable(header, columns); err != nil {
		return err
	}
	if fmt.Fprintln(a.out); rows == nil {
		fmt.Fprintln(a.out, "No rows.")
	} else if err := a.printTable(names, rows); err != nil {
		return err
	}
	if p := shown.Plan; p != nil {
		fmt.Fprintf(a.out, "\nPlan: %s read, %s\n", plural(p.Read, "row"), changes(p.Inserted, p.Updated, p.Deleted, p.Rejected, p.Mended))
		for _, change := range p.TableChanges {
			fmt.Fprintf(a.out, "  %s\n", printable(change))
		}
		if p.ChangingParent != "" {
			fmt.Fprintf(a.out, "  The group would first change rows of %s. What that does to their children is not counted.\n", p.ChangingParent)
		}
	}
	return nil
}
