package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rowmill/rowmill/daemon/warehouse"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [DATASET…]",
		Short: "Show each dataset's health",
		Long:  "Show the view rowmill.datasets: each dataset's health, last success, last full comparison with its\nsource, next run and cursor. Below the table it says what is wrong, and what to do.",
		Example: `  rowmill status
  rowmill status --tag nightly --json
  rowmill status --check`,
	}
	selected := a.selectionFlags(cmd)
	a.jsonFlag(cmd)
	check := cmd.Flags().Bool("check", false, "exit with 1 if a dataset is failing or late or, where all datasets are shown, if a daemon has refused its config")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		selected.all = selected.all || selected.isEmpty(args)
		datasets, err := a.stored(ctx, selected, args...)
		if err != nil {
			return err
		}
		// A role that may not read rowmill.daemons still gets the status.
		if alive, err := warehouse.HasDaemon(ctx, a.pool); err == nil && !alive {
			fmt.Fprintln(a.errs, `No daemon is running, so nothing is refreshed on schedule. "rowmill run" starts one.`)
		}
		hasRefusedConfig := a.printRefusedConfigs(ctx)
		err = cmp.Or(a.printStatus(datasets), a.printLeftOvers(ctx))
		if *check {
			return cmp.Or(checkHealth(datasets, hasRefusedConfig && selected.all), err)
		}
		return err
	}
	return cmd
}

// checkHealth returns what makes "status --check" fail, or nil.
func checkHealth(datasets []warehouse.Dataset, hasRefusedConfig bool) error {
	counts := map[warehouse.Health]int{}
	for _, d := range datasets {
		counts[d.Health]++
	}
	var faults []string
	for _, health := range []warehouse.Health{warehouse.Failing, warehouse.Late} {
		if counts[health] > 0 {
			faults = append(faults, fmt.Sprintf("%s %s", plural(counts[health], "dataset"), health))
		}
	}
	if hasRefusedConfig {
		faults = append(faults, "a daemon has refused its config")
	}
	// A check that is pointed at the wrong database must not pass.
	if len(datasets) == 0 {
		faults = append(faults, "the warehouse has no datasets")
	}
	if faults == nil {
		return nil
	}
	return fmt.Errorf("the check failed: %s", strings.Join(faults, ", "))
}

func (a *app) printStatus(datasets []warehouse.Dataset) error {
	switch {
	case a.json:
		return a.printJSON(datasets)
	case len(datasets) == 0:
		fmt.Fprintln(a.out, `The warehouse has no datasets yet. "rowmill run" and "rowmill refresh" load them.`)
		return nil
	}
	var rows [][]string
	for _, d := range datasets {
		health := string(d.Health)
		if activity := d.Activity(); activity != "" {
			health += " (" + activity + ")"
		}
		rows = append(rows, []string{
			d.Name, health, d.Strategy, d.Target, relative(d.LastSuccessAt), relative(d.LastComparedAt), relative(d.NextRunAt),
			humanize.Bytes(uint64(d.KeptBytes)), orDash(d.Cursor),
		})
	}
	header := []string{"DATASET", "HEALTH", "STRATEGY", "TABLE", "LAST SUCCESS", "LAST COMPARED", "NEXT RUN", "KEPT", "CURSOR"}
	if slices.ContainsFunc(datasets, func(d warehouse.Dataset) bool { return d.Group != nil }) {
		header = slices.Insert(header, 1, "GROUP")
		for i, d := range datasets {
			rows[i] = slices.Insert(rows[i], 1, orDash(d.Group))
		}
	}
	if slices.ContainsFunc(datasets, func(d warehouse.Dataset) bool { return d.Lag != nil }) {
		header = append(header, "LAG")
		for i, d := range datasets {
			rows[i] = append(rows[i], lagText(d.Lag))
		}
	}
	err := a.printTable(header, rows)
	for _, d := range datasets {
		a.printTrouble(d)
	}
	return err
}

func (a *app) printTrouble(d warehouse.Dataset) {
	if !d.Health.NeedsAttention() && !d.Removed && d.LastError == nil {
		return
	}
	fmt.Fprintf(a.out, "\n%s: %s\n", d.Name, indented(orDash(d.HealthDetail)))
	if d.LastError != nil {
		fmt.Fprintf(a.out, "  %s\n", indented(*d.LastError))
	}
}
