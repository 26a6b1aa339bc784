package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rowmill/rowmill/daemon/jobs"
	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/refresh/spec"
)

func (a *app) cursorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cursor DATASET",
		Short: "Show or move a dataset's cursor",
		Long: `Show a dataset's cursor, or move it with --set. The move waits for a refresh that
is under way, and settles any doubt about which key and table the cursor belongs to.`,
		Example: `  rowmill cursor orders
  rowmill cursor orders --set 120000
  rowmill cursor events --set 2026-01-31T00:00:00Z`,
		Args:              arguments("DATASET"),
		ValidArgsFunction: a.completeDatasets,
	}
	value := cmd.Flags().String("set", "", "move the cursor to this `value`")
	a.jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("set") {
			if *value == "" {
				return wrongCallf(`--set needs a value; to start over, run "rowmill refresh %s --full"`, spec.ShellWord(args[0]))
			}
			conf, names, err := a.configured(&selection{}, args...)
			if err != nil {
				return err
			}
			if conf.Groups[args[0]] != nil {
				return wrongCallf("%q is a group, and each of its datasets has its own cursor; name one of %s", args[0], strings.Join(names, ", "))
			}
			if len(names) > 1 {
				return wrongCallf("%q stands for %s, and each has its own cursor; name one, such as %q", args[0], plural(len(names), "dataset"), names[0])
			}
			return a.doJobs(cmd.Context(), conf, jobs.Request{Kind: jobs.SetCursor, Names: names, Options: jobs.Options{Value: *value}})
		}

		datasets, err := a.stored(cmd.Context(), &selection{}, args...)
		if err != nil {
			return err
		}
		switch cursor := datasets[0].Cursor; {
		case len(datasets) > 1 || orDash(datasets[0].Group) == args[0]:
			return a.printCursors(datasets)
		case a.json:
			return a.printJSON(map[string]*string{"dataset": &datasets[0].Name, "cursor": cursor})
		case cursor == nil:
			fmt.Fprintf(a.errs, "%s has no cursor\n", args[0])
		default:
			fmt.Fprintln(a.out, printable(*cursor))
		}
		return nil
	}
	return cmd
}

// printCursors shows the cursors of a group's datasets.
func (a *app) printCursors(datasets []warehouse.Dataset) error {
	var rows [][]string
	cursors := map[string]*string{}
	for _, dataset := range datasets {
		rows = append(rows, []string{dataset.Name, orDash(dataset.Cursor)})
		cursors[dataset.Name] = dataset.Cursor
	}
	if a.json {
		return a.printJSON(cursors)
	}
	return a.printTable([]string{"DATASET", "CURSOR"}, rows)
}
