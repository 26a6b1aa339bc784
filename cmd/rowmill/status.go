package main

import (
	"cmp"
	"fmt"
	"slices"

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
  rowmill status --tag nightly --json`,
	}
	selected := a.selectionFlags(cmd)
	a.jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		selected.all = selected.all || selected.isEmpty(args)
		datasets, err := a.stored(cmd.Context(), selected, args...)
		if err != nil {
			return err
		}
		// A role that may not read rowmill.daemons still gets the status.
		if alive, err := warehouse.HasDaemon(cmd.Context(), a.pool); err == nil && !alive {
			fmt.Fprintln(a.errs, `No daemon is running, so nothing is refreshed on schedule. "rowmill run" starts one.`)
		}
		a.printRefusedConfigs(cmd.Context())
		switch {
		case a.json:
			return cmp.Or(a.printJSON(datasets), a.printLeftOvers(cmd.Context()))
		case len(datasets) == 0:
			fmt.Fprintln(a.out, `The warehouse has no datasets yet. "rowmill run" and "rowmill refresh" load them.`)
			return a.printLeftOvers(cmd.Context())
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
		err = a.printTable(header, rows)
		for _, d := range datasets {
			a.printTrouble(d)
		}
		return cmp.Or(err, a.printLeftOvers(cmd.Context()))
	}
	return cmd
}

func (a *app) printTrouble(d warehouse.Dataset) {
	if !d.Health.NeedsAttention() && d.LastError == nil {
		return
	}
	fmt.Fprintf(a.out, "\n%s: %s\n", d.Name, indented(orDash(d.HealthDetail)))
	if d.LastError != nil {
		fmt.Fprintf(a.out, "  %s\n", indented(*d.LastError))
	}
}
