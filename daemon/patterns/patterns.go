// Package patterns finds the tables that the patterns in a config match, and records them in the warehouse. For
// example, if tables = ["public.*"] and the source gains the table public.refunds, the next reading of the source's
// catalog records it, and it becomes a dataset. A command uses [Matcher.Expand], and a daemon uses a [Watcher].
//
// rowmill.matched_tables has every table that a definition has matched, and whether the source still has it. Any
// process that reads a catalog updates that record, and every process makes its datasets from the record. As a result:
//
//   - Daemons and commands agree on the datasets.
//   - No dataset disappears because its source is down.
//   - A table that has vanished remains as a failing dataset, until it is excluded or forgotten.
//
// A stand-in is the failing dataset, such as "shop.*", that shows an error of the pattern itself. See package config.
package patterns

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/sources"
	"github.com/rowmill/rowmill/drivers"
)

// mostReadings is how many catalogs a process reads at once.
const mostReadings = 8

// Matcher matches patterns against their sources' catalogs. It is safe for concurrent use.
type Matcher struct {
	// Warehouse is nil if there is none, or if its schema is not up to date. No earlier match is known then.
	Warehouse *pgxpool.Pool
	// DryRun keeps the Matcher from storing what it finds.
	DryRun  bool
	Sources *sources.Set
}

// catalogError is a failure at the source, as opposed to one of the warehouse.
type catalogError struct {
	source string
	cause  error
}

func (e *catalogError) Error() string {
	return fmt.Sprintf("the tables of the source %q could not be listed, so new ones would be missed: %s", e.source, drivers.Describe(e.cause))
}

// Expand returns the config with the datasets of its patterns. It reads the catalog for the patterns that wanted
// chooses, and uses the stored tables for the others. If a catalog cannot be read, Expand does not fail, and the
// pattern gets a stand-in.
func (m *Matcher) Expand(ctx context.Context, conf *config.Config, wanted func(*config.Pattern) bool) (*config.Config, error) {
	if len(conf.Patterns) == 0 {
		return conf, nil
	}
	var (
		readings errgroup.Group
		mutex    sync.Mutex
		read     = map[*config.Pattern]config.Finding{}
	)
	readings.SetLimit(mostReadings)
	for _, p := range conf.Patterns {
		if !p.Enabled || !wanted(p) {
			continue
		}
		readings.Go(func() error {
			finding, err := m.read(ctx, conf, p)
			mutex.Lock()
			defer mutex.Unlock()
			read[p] = finding
			return err
		})
	}
	if err := readings.Wait(); err != nil {
		return nil, err
	}
	known, err := recall(ctx, m.Warehouse, conf.Patterns)
	if err != nil {
		return nil, err
	}
	findings := known.findings(conf, read)
	if m.DryRun || m.Warehouse == nil {
		maps.DeleteFunc(read, func(_ *config.Pattern, finding config.Finding) bool { return !finding.Current })
		maps.Copy(findings, read)
	}
	return conf.WithMatches(findings, known.isLoaded), nil
}

// read matches a pattern against its source's catalog, and stores the result. A failure at the source is returned in
// the Finding. The error is from the warehouse or the context.
func (m *Matcher) read(ctx context.Context, conf *config.Config, p *config.Pattern) (config.Finding, error) {
	known, err := recall(ctx, m.Warehouse, []*config.Pattern{p})
	if err != nil {
		return config.Finding{}, err
	}
	r := reading{conf: conf, pattern: p, began: known.at, isLoaded: known.isLoaded}
	r.catalog, err = m.listTables(ctx, r)
	if ctx.Err() != nil {
		return config.Finding{}, ctx.Err()
	}
	if _, atSource := errors.AsType[*catalogError](err); atSource {
		return config.Finding{Fault: errors.New(conf.Redact(err.Error()))}, nil
	}
	for err == nil {
		found := config.Finding{Tables: r.merge(known.tables(conf, p)), Current: true}
		if m.DryRun || m.Warehouse == nil {
			return found, nil
		}
		var done bool
		if done, err = r.store(ctx, m.Warehouse, known, found.Tables); done {
			return found, nil
		}
		if err == nil {
			// Another process has stored its own reading meanwhile.
			known, err = recall(ctx, m.Warehouse, []*config.Pattern{p})
		}
	}
	return config.Finding{}, err
}
