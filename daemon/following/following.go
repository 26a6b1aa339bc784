// Package following runs a follower for each source whose log the config follows, and removes the replication slots
// that the config no longer needs. Package follow does the reading and the writing.
//
// A log is read by a long-lived session and not by jobs, because the source would have to find its position in the log
// again for each job. Every daemon that has the source's definitions keeps trying for that session's lock, so any of
// them takes over from one that has died.
//
// A source is in force if the running daemons agree on its followed datasets. Its log is followed only then.
package following

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/sources"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/follow"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Followers makes the followers of one process.
type Followers struct {
	Warehouse *pgxpool.Pool
	Sources   *sources.Set
	// Conf is the absolute path of the config folder.
	Conf string
	Log  *slog.Logger
	// Ended, if set, is called for each batch that a follower has ended.
	Ended func(follow.Batch)
}

// Of returns the follower of a source's members.
func (all Followers) Of(conf *config.Config, name string, source drivers.Source, members follow.Members) *follow.Follower {
	return &follow.Follower{Source: name, ChangeLog: drivers.LogOf(source), Members: members, Warehouse: all.Warehouse, Log: all.Log, Redact: conf.Redact, Ended: all.Ended}
}

// Members returns the datasets that follow each log, by the name of its source. A dataset that is known to fail is left
// out.
func Members(conf *config.Config) map[string]follow.Members {
	bySource := map[string]follow.Members{}
	for source, datasets := range conf.Followed() {
		var sound []*spec.Dataset
		for _, d := range datasets {
			if d.Fault == nil {
				sound = append(sound, &d.Dataset)
			}
		}
		bySource[source] = follow.MembersOf(sound)
	}
	return bySource
}

// unwantedSQL lists the sources whose logs can be removed. No running process follows them, and none of their datasets
// was defined by another config folder or by a later reading of this one.
const unwantedSQL = `select array(select source from rowmill.log l where source <> all ($1)
	and not exists (select from rowmill.offer where definition ? 'follows' and definition ->> 'source' = l.source)
	and not exists (
		select from rowmill.followed f join rowmill.definition d on d.name = f.dataset
		where f.source = l.source and f.dataset <> all ($2) and not (d.removed or d.renamed) and (d.conf <> $3 or d.loaded_at > now() - $4::interval)))`

// Tidy removes the logs that a config no longer follows. readAt is when the config was read. former has the sources of
// earlier configs, which are needed to drop the slot of a source that has been removed. It may be nil.
func (all Followers) Tidy(ctx context.Context, conf *config.Config, readAt time.Time, former map[string]*config.Source) error {
	var exists bool
	if err := all.Warehouse.QueryRow(ctx, `select exists (select from rowmill.log)`).Scan(&exists); err != nil || !exists {
		return err
	}
	if err := all.dropPolled(ctx, conf); err != nil {
		return err
	}
	followed := slices.AppendSeq([]string{}, maps.Keys(conf.Followed()))
	defined := slices.AppendSeq([]string{}, maps.Keys(conf.Datasets))
	var unwanted []string
	if err := all.Warehouse.QueryRow(ctx, unwantedSQL, followed, defined, all.Conf, time.Since(readAt)).Scan(&unwanted); err != nil {
		return err
	}
	var failures []error
	for _, name := range unwanted {
		definition := former[name]
		if definition == nil {
			definition = conf.Sources[name]
		}
		switch err := all.remove(ctx, conf, name, definition); {
		case err == nil:
			all.Log.Info("stopped following a source's log, and removed what was made there", "source", name)
		case !errors.Is(err, follow.ErrFollowed):
			failures = append(failures, fmt.Errorf("source %q: %w", name, err))
		}
	}
	return errors.Join(failures...)
}

// dropPolled removes from rowmill.followed the datasets that no longer have follow = true, for the logs that no session
// is reading. A log's own session does that when it starts.
func (all Followers) dropPolled(ctx context.Context, conf *config.Config) error {
	polled := []string{}
	for name, d := range conf.Datasets {
		if !d.Follow {
			polled = append(polled, name)
		}
	}
	_, err := all.Warehouse.Exec(ctx, `delete from rowmill.followed where dataset in (
		select dataset from (select dataset, source from rowmill.followed where dataset = any ($1) and not is_in_step offset 0) polled
		where pg_try_advisory_xact_lock(rowmill.log_lock_key(source)))`, polled)
	return err
}

// remove removes a source's log. definition is nil if the source's settings are no longer known.
func (all Followers) remove(ctx context.Context, conf *config.Config, name string, definition *config.Source) error {
	var log drivers.ChangeLog
	if definition != nil {
		source, done, err := all.Sources.Use(definition)
		if err != nil {
			return err
		}
		defer done()
		log = drivers.LogOf(source)
	}
	return follow.Remove(ctx, all.Warehouse, name, log, conf.Redact)
}
