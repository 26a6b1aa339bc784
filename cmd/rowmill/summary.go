package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/jobs"
	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/spec"
)

// summaryLine says what a job has done to a dataset.
type summaryLine struct{ dataset, text string }

// summaries has a line for each result of a job that has completed. A revert since a time has one for each dataset.
func summaries(status jobs.Status, results []jobResult) (lines []summaryLine) {
	reverted := map[string][]int64{}
	for _, result := range results {
		if status.Since && result.Batch != nil {
			reverted[result.Dataset] = append(reverted[result.Dataset], result.Batch.ID)
		} else {
			lines = append(lines, summaryLine{result.Dataset, result.summary(status.Rewind)})
		}
	}
	for _, dataset := range slices.Sorted(maps.Keys(reverted)) {
		ids := reverted[dataset]
		text := fmt.Sprintf("batch %d reverted", ids[0])
		if len(ids) > 1 {
			text = fmt.Sprintf("%d batches reverted, from %d to %d", len(ids), slices.Min(ids), slices.Max(ids))
		}
		hasCursor := func(r jobResult) bool { return r.Dataset == dataset && r.Batch.CursorTo != nil }
		switch {
		case !slices.ContainsFunc(results, hasCursor):
		case status.Rewind:
			text += ", and the cursor rewound"
		default:
			text += "; the cursor stays where it is"
		}
		lines = append(lines, summaryLine{dataset, text})
	}
	return lines
}

// addWaysBack gives each result of a revert the command that would bring back what it took away, unless that would be
// refused. Their batches must have committed together.
func addWaysBack(ctx context.Context, pool *pgxpool.Pool, results []jobResult) {
	isReverted := func(r jobResult) bool { return r.Batch.Status == string(ledger.Reverted) }
	// The question covers every batch of a group, so to ask it for each would take quadratic time.
	first := slices.IndexFunc(results, isReverted)
	canReplay := first >= 0 && jobs.CanReplay(ctx, pool, results[first].Batch.ID)
	for i, result := range results {
		switch b := result.Batch; {
		case !jobs.WouldAccept(ctx, pool, b.Dataset):
		case cameFromComparing(*b):
			results[i].wayBack = "rowmill verify " + spec.ShellWord(b.Dataset) + " --repair"
		case canReplay && isReverted(result):
			results[i].wayBack = fmt.Sprintf("rowmill replay %d", b.ID)
		}
	}
}

func cameFromComparing(b warehouse.Batch) bool {
	return b.Kind == string(spec.KindRepair) || b.Kind == string(spec.KindDeletes)
}

func (r jobResult) summary(rewind bool) string {
	b := r.Batch
	switch {
	case r.Kind == jobs.Deliver:
		return "delivered"
	case r.Kind == jobs.SetCursor:
		return "cursor moved"
	case b == nil && (r.Kind == jobs.Refresh || r.Kind == jobs.Deletes):
		return "up to date with the source's log"
	case b == nil:
		return "done"
	case r.Kind == jobs.Revert && b.CursorTo != nil && rewind:
		return fmt.Sprintf("batch %d reverted, and the cursor rewound", b.ID)
	case r.Kind == jobs.Revert && r.wayBack != "" && cameFromComparing(*b):
		return fmt.Sprintf(`batch %d reverted; it came from comparing the table with its source, so to make it again, run "%s"`, b.ID, r.wayBack)
	case r.Kind == jobs.Revert && r.wayBack != "" && b.CursorTo != nil:
		return fmt.Sprintf(`batch %d reverted; the cursor stays where it is ("%s" brings the rows back)`, b.ID, r.wayBack)
	case r.Kind == jobs.Revert && b.CursorTo != nil:
		return fmt.Sprintf("batch %d reverted; the cursor stays where it is", b.ID)
	case r.Kind == jobs.Revert:
		return fmt.Sprintf("batch %d reverted", b.ID)
	case r.Kind == jobs.Replay:
		return fmt.Sprintf("batch %d replayed: %s", b.ID, batchChanges(*b))
	case b.Kind == string(spec.KindFollow):
		return fmt.Sprintf("batch %d %s: %s from the log, %s", b.ID, b.Status, plural(b.RowsRead, "change"), batchChanges(*b))
	default:
		read := plural(b.RowsRead, "row") + " read"
		if b.RowsRechecked != 0 {
			read += ", " + humanize.Comma(b.RowsRechecked) + " rechecked"
		}
		text := fmt.Sprintf("batch %d %s in %s: %s, %s", b.ID, b.Status, rounded(b.Duration()), read, batchChanges(*b))
		if b.Reason != nil {
			text += "; compared because " + *b.Reason
		}
		return text
	}
}

// batchChanges is what a batch has done to its table, in words.
func batchChanges(b warehouse.Batch) string {
	if b.ParentsNotFound == 0 {
		return rowChanges(b)
	}
	return rowChanges(b) + "; " + plural(b.ParentsNotFound, "parent") + " not found"
}

func rowChanges(b warehouse.Batch) string {
	text := changes(b.RowsInserted, b.RowsUpdated, b.RowsDeleted, b.RowsRejected, b.RowsMended)
	filled := humanize.Comma(b.RowsFilled) + " filled"
	switch {
	case b.RowsFilled == 0:
		return text
	case text == noChange:
		return filled
	default:
		return text + ", " + filled
	}
}
