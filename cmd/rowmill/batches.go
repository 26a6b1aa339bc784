package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/refresh/ledger"
)

func (a *app) batchesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "batches DATASET",
		Short: "List a dataset's latest batches",
		Long:  "Show the rows of the view rowmill.batches for a dataset, or for all those of a group, newest first.",
		Example: `  rowmill batches orders
  rowmill batches orders --limit 100 --json`,
		Args:              arguments("DATASET"),
		ValidArgsFunction: a.completeDatasets,
	}
	limit := cmd.Flags().Uint32P("limit", "n", 20, "the most batches to list")
	a.jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		datasets, err := a.stored(cmd.Context(), &selection{}, args...)
		if err != nil {
			return err
		}
		batches := []warehouse.Batch{}
		for _, dataset := range datasets {
			latest, err := warehouse.Batches(cmd.Context(), a.pool, dataset.Name, int(*limit))
			if err != nil {
				return err
			}
			batches = append(batches, latest...)
		}
		slices.SortFunc(batches, func(x, y warehouse.Batch) int { return cmp.Compare(y.ID, x.ID) })
		batches = batches[:min(len(batches), int(*limit))]
		if a.json {
			return a.printJSON(batches)
		}
		var rows [][]string
		for _, b := range batches {
			outcome := batchChanges(b)
			if b.RowsRechecked != 0 {
				outcome += fmt.Sprintf(" (%s rechecked)", plural(b.RowsRechecked, "row"))
			}
			if b.Error != nil {
				outcome = *b.Error
			}
			outcome += revertNote(b)
			rows = append(rows, []string{
				fmt.Sprint(b.ID), b.Status, b.Kind, b.Trigger, b.StartedAt.UTC().Format(time.RFC3339), rounded(b.Duration()).String(),
				fmt.Sprint(b.RowsRead), orDash(b.CursorTo), outcome,
			})
		}
		header := []string{"BATCH", "STATUS", "KIND", "TRIGGER", "STARTED", "TOOK", "READ", "CURSOR", "OUTCOME"}
		if len(datasets) > 1 {
			header = slices.Insert(header, 1, "DATASET")
			for i, b := range batches {
				rows[i] = slices.Insert(rows[i], 1, b.Dataset)
			}
		}
		return a.printTable(header, rows)
	}
	return cmd
}

// revertNote says who last reverted a batch, and when. It is empty if that was not recorded.
func revertNote(b warehouse.Batch) string {
	if b.RevertedAt == nil {
		return ""
	}
	note := "; reverted"
	if b.RevertedBy != nil {
		note += " by " + *b.RevertedBy
	}
	note += " at " + b.RevertedAt.UTC().Format(time.RFC3339)
	if b.Status != string(ledger.Reverted) {
		note += ", and replayed since"
	}
	return note
}
