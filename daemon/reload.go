package daemon

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/warehouse"
)

// With Watch, the daemon reads the config every watchEvery. If a reading is slow, it waits watchShare times as long as
// that took, so that watching uses about a twentieth of a core at most.
const (
	watchEvery = 500 * time.Millisecond
	watchShare = 20
)

// mostNames is how many added, changed or removed datasets a reload's log line names.
const mostNames = 10

// reloadOnRequest reloads the config until the context ends. It does so on a signal, and with Watch when the config has
// changed and then read the same twice in a row. It also updates the datasets when the patterns match other tables.
//
// To watch, it reads the whole config and compares the result. Unlike file system events, that works across swapped
// symlinks and on network mounts, and covers the query and secret files outside the folder.
func (d *daemon) reloadOnRequest(ctx context.Context) {
	applied := fingerprint(d.Config, nil)
	seen := applied
	var look <-chan time.Time
	if d.Watch {
		look = time.After(watchEvery)
	}
	for {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-d.watcher.Changed():
			d.rematch(ctx)
			continue
		case <-d.Reload:
			asked = true
		case <-look:
		}

		began := time.Now()
		loaded, err := d.Load()
		if d.Watch {
			look = time.After(max(watchEvery, watchShare*time.Since(began)))
		}
		previous := seen
		seen = fingerprint(loaded, err)
		if asked || seen == previous && seen != applied {
			applied = seen
			d.reload(ctx, loaded, err)
		}
	}
}

func (d *daemon) reload(ctx context.Context, loaded *config.Config, err error) {
	if err != nil {
		d.metrics.ReloadFailed()
		d.process.RefuseConfig(d.Secrets.Redact(err.Error()))
		warehouse.Warn(ctx, d.Log, "the warehouse will be told of the refused config as soon as it can be", d.process.Offer(ctx))
		d.Log.Error("reload failed; the last good config keeps running", "error", err)
		return
	}
	d.process.AcceptConfig()
	d.Secrets.SetConfig(loaded)
	d.watcher.Watch(ctx, loaded)
	expanded, _, err := d.watcher.Expand(ctx)
	warehouse.Warn(ctx, d.Log, "could not look up the tables that the patterns have matched", err)
	changed := d.switchTo(ctx, expanded)
	d.metrics.Reloaded()
	d.Log.Info("reloaded", append([]any{"datasets", len(expanded.Datasets)}, changed...)...)
}

// switchTo makes a config the one in force, here and in the warehouse, and returns how it differs from the last.
func (d *daemon) switchTo(ctx context.Context, next *config.Config) (changed []any) {
	changed, due := differences(d.adopted, next), dueUnits(d.adopted, next)
	d.adopt(next)
	if err := d.process.Offer(ctx); err != nil {
		d.Log.Warn("the warehouse will be told of the new config as soon as it can be", "error", err)
		return changed
	}
	d.refreshNow(ctx, due)
	return changed
}

// differences returns log attributes that name the datasets which were added, changed and removed. A dataset also
// counts as changed if its source has changed.
func differences(before, after *config.Config) (attributes []any) {
	var added, changed, removed []string
	for name, dataset := range after.Datasets {
		if old := before.Datasets[name]; old == nil {
			added = append(added, name)
		} else if old.Fingerprint != dataset.Fingerprint || before.Sources[old.Source].Hash != after.Sources[dataset.Source].Hash {
			changed = append(changed, name)
		}
	}
	for name := range before.Datasets {
		if after.Datasets[name] == nil {
			removed = append(removed, name)
		}
	}
	for i, names := range [][]string{added, changed, removed} {
		if names == nil {
			continue
		}
		slices.Sort(names)
		text := strings.Join(names[:min(len(names), mostNames)], ", ")
		if rest := len(names) - mostNames; rest > 0 {
			text += fmt.Sprintf(" and %d more", rest)
		}
		attributes = append(attributes, []string{"added", "changed", "removed"}[i], text)
	}
	return attributes
}

func (d *daemon) adopt(loaded *config.Config) {
	d.adopted = loaded
	d.Secrets.SetConfig(loaded)
	d.process.Load(loaded)
	d.metrics.Track(loaded)
}

// fingerprint summarizes a reading of the config. Two readings have the same fingerprint exactly when they have the
// same definitions, secrets and positions of datasets, or the same error. A group is covered by the fingerprints of its
// members.
func fingerprint(loaded *config.Config, err error) string {
	if err != nil {
		return err.Error()
	}
	hashes := map[string]string{}
	for name, source := range loaded.Sources {
		hashes["source "+name] = source.Hash
	}
	for name, dataset := range loaded.Datasets {
		hashes["dataset "+name] = fmt.Sprint(dataset.Fingerprint, dataset.File, dataset.Line)
	}
	for _, pattern := range loaded.Patterns {
		hashes["pattern "+pattern.Name] = pattern.Fingerprint
	}
	return fmt.Sprint(hashes)
}
