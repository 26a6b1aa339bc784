package statuspage

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/daemon/warehouse"
)

const batchesPerPage = 60

// olderBatches reads one page of a dataset's batches. The row comparison makes the planner use the index on (dataset,
// id), however far back the page is.
const olderBatches = `select * from rowmill.batches
	where dataset >= $1 and (dataset, id) < ($1, $2::bigint) and (not $3 or status in ('failed', 'held'))
	order by dataset desc, id desc limit $4`

// history is a dataset, and one page of its batches, newest first.
type history struct {
	Dataset dataset
	// DefinedAt is a file and a line, or empty. Failure is nil unless the dataset is failing.
	DefinedAt string
	Failure   *failure
	Changes   []schemaChange
	Batches   []warehouse.Batch
	Charts    []chart
	// Older is the "before" of the next page, or empty.
	Older string
}

func (s *site) history(ctx context.Context, q query) (any, error) {
	name, before := q.Get("name"), int64(math.MaxInt64)
	if text := q.Get("before"); text != "" {
		var err error
		if before, err = strconv.ParseInt(text, 10, 64); err != nil {
			return nil, badRequest("%q is not a batch's number.", text)
		}
	}
	datasets, err := warehouse.Datasets(ctx, s.Warehouse)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(datasets, func(d warehouse.Dataset) bool { return d.Name == name })
	if at < 0 {
		return nil, refusal{http.StatusNotFound, "No such dataset", fmt.Sprintf("The warehouse has no dataset %q.", name)}
	}
	page := history{Dataset: assess(datasets[at]), DefinedAt: s.DefinedAt(name)}
	if page.Dataset.Health == warehouse.Failing {
		if page.Failure, err = s.failureOf(ctx, datasets[at]); err != nil {
			return nil, err
		}
	}
	if page.Changes, err = s.changesOf(ctx, name); err != nil {
		return nil, err
	}
	rows, _ := s.Warehouse.Query(ctx, olderBatches, name, before, q.Get("only") == "failed", batchesPerPage+1)
	if page.Batches, err = pgx.CollectRows(rows, pgx.RowToStructByName[warehouse.Batch]); err != nil {
		return nil, err
	}
	if len(page.Batches) > batchesPerPage {
		page.Batches = page.Batches[:batchesPerPage]
		page.Older = fmt.Sprint(page.Batches[batchesPerPage-1].ID)
	}
	if len(page.Batches) > 0 {
		page.Charts = []chart{rowsChart(page.Batches), durationChart(page.Batches)}
	}
	return page, nil
}

func badRequest(format string, args ...any) error {
	return refusal{http.StatusBadRequest, "This page cannot be shown", fmt.Sprintf(format, args...)}
}
