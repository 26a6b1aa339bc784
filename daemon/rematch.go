package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/patterns"
	"github.com/rowmill/rowmill/daemon/warehouse"
)

// upkeepTimeout keeps a stalled warehouse from holding up the next reload.
const upkeepTimeout = 10 * time.Second

// rematch adds and removes datasets to match the tables that the config's patterns now match.
func (d *daemon) rematch(ctx context.Context) {
	expanded, sound, err := d.watcher.Expand(ctx)
	if err != nil {
		warehouse.Warn(ctx, d.Log, "could not look up the tables that the patterns have matched", err)
		return
	}
	if differences(d.adopted, expanded) != nil || dueUnits(d.adopted, expanded) != nil {
		changed := d.switchTo(ctx, expanded)
		d.Log.Info("matched tables", append([]any{"datasets", len(expanded.Datasets)}, changed...)...)
	}
	limited, cancel := context.WithTimeout(ctx, upkeepTimeout)
	defer cancel()
	warehouse.Warn(ctx, d.Log, "could not remove the dataset of a pattern that has recovered", patterns.ForgetStandIns(limited, d.process.Engine, sound))
}

// failingUnits names the units with a dataset whose refresh is known to fail. A unit is a group, or a dataset that is
// in none.
func failingUnits(conf *config.Config) []string {
	return unitsWhere(conf, func(d *config.Dataset) bool { return d.Fault != nil })
}

// dueUnits names the units that should be refreshed at once after a change of the config, without waiting for their
// schedules. That makes a new fault show in the dataset's health, clears one that was fixed, and loads a table that has
// just joined a group.
func dueUnits(before, after *config.Config) []string {
	return unitsWhere(after, func(d *config.Dataset) bool {
		group, old := after.Groups[d.Group], before.Datasets[d.Name]
		scheduled := d.Schedule != nil || group != nil && group.Schedule != nil
		switch {
		case old == nil:
			return d.Fault != nil || d.Match != nil && group != nil && scheduled && !d.StartScheduled
		case d.Fault != nil:
			return d.Fault.Error() != fmt.Sprint(old.Fault)
		default:
			return old.Fault != nil && scheduled
		}
	})
}

func unitsWhere(conf *config.Config, isDue func(*config.Dataset) bool) (units []string) {
	for _, d := range conf.Datasets {
		if d.Enabled && !errors.Is(d.Fault, patterns.ErrNotRead) && isDue(d) {
			units = append(units, cmp.Or(d.Group, d.Name))
		}
	}
	slices.Sort(units)
	return slices.Compact(units)
}

// refreshNow queues a refresh of each unit, as its schedule would.
func (d *daemon) refreshNow(ctx context.Context, units []string) {
	if units == nil {
		return
	}
	limited, cancel := context.WithTimeout(ctx, upkeepTimeout)
	defer cancel()
	_, err := d.process.Control.Exec(limited, `select rowmill.enqueue(unit, 'refresh', 'schedule') from unnest($1::text[]) unit`, units)
	warehouse.Warn(ctx, d.Log, "could not queue the refreshes of tables that came or went", err)
}
