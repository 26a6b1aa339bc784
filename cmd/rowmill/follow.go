package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/following"
	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/follow"
	"github.com/rowmill/rowmill/refresh/spec"
)

func (a *app) followers() following.Followers {
	return following.Followers{Warehouse: a.pool, Sources: &a.sources, Conf: a.folder, Log: a.log}
}

// followedMembers remembers following.Members of a config. "check --connect" uses it from several goroutines.
type followedMembers struct {
	mu       sync.Mutex
	conf     *config.Config
	bySource map[string]follow.Members
}

func (m *followedMembers) of(conf *config.Config, source string) follow.Members {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.conf != conf {
		m.conf, m.bySource = conf, following.Members(conf)
	}
	return m.bySource[source]
}

// tidyLogs is a command's stand-in for a daemon, which drops the slot of a log that is no longer followed. It leaves the exit status alone.
func (a *app) tidyLogs(ctx context.Context, conf *config.Config) {
	if err := a.followers().Tidy(ctx, conf, conf.ReadAt, nil); err != nil {
		a.explain(a.errs, fmt.Errorf("could not remove a replication slot that is no longer used; \"rowmill status\" says how to: %w", err))
	}
}

// forgetLog follows the forgetting of one of a source's datasets. It forgets a log that was left over, or else removes one that nothing follows any more.
func (a *app) forgetLog(ctx context.Context, source string) error {
	wasLeftOver, err := warehouse.ForgetLeftOver(ctx, a.pool, source, true)
	// The command needs no source otherwise, so their variables may be unset.
	if conf, unusable := a.config(); err == nil && !wasLeftOver && unusable == nil {
		a.tidyLogs(ctx, conf)
	}
	return err
}

// printLeftOvers fails if a source still has a slot that nothing reads. A role that may not read rowmill.logs learns of none.
func (a *app) printLeftOvers(ctx context.Context) (outcome error) {
	logs, _ := warehouse.Logs(ctx, a.pool)
	for _, log := range logs {
		if log.LeftOver {
			fmt.Fprintf(a.errs, "\nThe source %q is no longer followed, but its replication slot could not be dropped, and keeps its log: %s\n"+
				"Run this in the source's database:\n  %s\nThen run: rowmill forget %s\n", log.Source, indented(orDash(log.Error)), orDash(log.Removal), log.Name)
			outcome = errReported
		}
	}
	return outcome
}

// checkLog lists what keeps a source's datasets from following its log. pool is nil if there is no warehouse to ask.
func checkLog(ctx context.Context, pool *pgxpool.Pool, name string, source drivers.Source, datasets []*config.Dataset) ([]error, error) {
	var followed []*spec.Dataset
	for _, d := range datasets {
		if d.Follow && d.Fault == nil {
			followed = append(followed, &d.Dataset)
		}
	}
	if followed == nil {
		return nil, nil
	}
	slot := "rowmill"
	if pool != nil {
		var err error
		if slot, err = follow.NameOf(ctx, pool, name); err != nil {
			return nil, err
		}
	}
	tables := make([]drivers.Query, len(followed))
	for i, d := range followed {
		tables[i] = follow.QueryOf(d)
	}
	return drivers.LogOf(source).Check(ctx, slot, tables)
}

func lagText(seconds *float64) string {
	if seconds == nil {
		return "-"
	}
	return rounded(time.Duration(*seconds * float64(time.Second))).String()
}
