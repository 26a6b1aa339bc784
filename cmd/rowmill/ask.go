package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/rowmill/rowmill/daemon/jobs"
	"github.com/rowmill/rowmill/daemon/warehouse"
)

// daemonAsker is "rowmill refresh" with no config. It selects among the datasets that the warehouse knows, asks a daemon, and waits.
type daemonAsker struct {
	app      *app
	noConfig bool
	patience duration
}

func newDaemonAsker(a *app, cmd *cobra.Command) *daemonAsker {
	asker := &daemonAsker{app: a, patience: duration{"1m", time.Minute}}
	cmd.Flags().BoolVar(&asker.noConfig, "no-config", false, "read no config, and ask a running daemon (default if a warehouse is named and there is no conf.d)")
	cmd.Flags().Var(&asker.patience, "takeover-timeout", "with no config, how long to wait for another daemon if the one that was asked goes away")
	return asker
}

// applies reports whether the command has no config. One that was named, or is there but cannot be loaded, is an error to be shown.
func (d *daemonAsker) applies(cmd *cobra.Command) bool {
	isNamed := cmd.Flag("conf").Changed || os.Getenv("ROWMILL_CONF") != ""
	_, err := os.Lstat(d.app.conf)
	return d.noConfig || !isNamed && errors.Is(err, fs.ErrNotExist) && d.app.warehouseURL != ""
}

// refresh takes a request that lacks only its names.
func (d *daemonAsker) refresh(cmd *cobra.Command, selected *selection, names []string, request jobs.Request) error {
	for _, flag := range []string{"deletes", "retries", "workers", "keep-history"} {
		if cmd.Flags().Changed(flag) {
			return wrongCallf("--%s needs the config, which --conf names; with no config, refresh only asks a daemon", flag)
		}
	}
	if d.noConfig && cmd.Flag("conf").Changed {
		return wrongCallf("give --conf or --no-config, not both")
	}
	ctx := cmd.Context()
	pool, err := d.app.warehouse(ctx)
	if err != nil {
		return err
	}
	datasets, err := warehouse.Datasets(ctx, pool)
	if err != nil {
		return err
	}
	if len(datasets) == 0 {
		return wrongCallf("there is no config in %s, and no daemon has loaded one into this warehouse; name yours with --conf", d.app.conf)
	}
	d.app.warnOfRemoved(datasets, selected)
	chosen, err := refreshable(datasets, selected, names)
	if err != nil {
		return err
	}
	if len(chosen) == 0 {
		return errAllDisabled
	}
	if request.Names, err = namesToAskFor(datasets, chosen, request); err != nil {
		return err
	}
	return d.await(ctx, request)
}

func (d *daemonAsker) await(ctx context.Context, request jobs.Request) error {
	shown, deserted := newJobReport(d.app), false
	client := jobs.Client{Pool: d.app.pool, Patience: d.patience.value, Report: func(statuses []jobs.Status) error {
		at := slices.IndexFunc(statuses, func(s jobs.Status) bool { return s.Unclaimed && !s.Ended() })
		if at >= 0 && !deserted {
			shown.progress.clear()
			fmt.Fprintf(d.app.errs, "%s: its daemon has gone; waiting up to %s for one to take over\n", statuses[at].Unit, d.patience.value)
		}
		deserted = at >= 0
		return shown.update(ctx, statuses)
	}}
	err := client.Do(ctx, request)
	if errors.Is(err, jobs.ErrNotQueued) {
		return fmt.Errorf("%w\nWith no config, refresh only asks a daemon. To do the work in this process, name the config with --conf", err)
	}
	if open := client.Open(); len(open) > 0 {
		shown.progress.clear()
		fmt.Fprintln(d.app.errs, leftBehind(open))
	}
	return shown.finish(err)
}

// leftBehind tells of the jobs that outlive the command.
func leftBehind(open []int64) string {
	what := plural(len(open), "job") + " stay"
	if len(open) == 1 {
		what = fmt.Sprintf("Job %d stays", open[0])
	}
	return fmt.Sprintf(`%s with the daemons, and only the waiting has ended. "rowmill cancel DATASET" stops %s.`, what, english.PluralWord(len(open), "it", "them"))
}

// refreshable selects as a config would: a removed dataset is unknown, and one with enabled = false is left out unless it is named.
func refreshable(datasets []warehouse.Dataset, selected *selection, names []string) ([]string, error) {
	present := slices.DeleteFunc(slices.Clone(datasets), func(d warehouse.Dataset) bool { return d.Removed })
	disabled := map[string]bool{}
	for _, d := range present {
		disabled[d.Name] = !d.Enabled
	}
	choices := choicesAmong(present)
	for name, c := range choices {
		c.dormant = c.dormant || disabled[name]
		c.members = slices.DeleteFunc(c.members, func(member string) bool { return disabled[member] })
		choices[name] = c
	}
	chosen, err := selected.among(choices, names, "the daemons' config")
	if at := slices.IndexFunc(chosen, func(name string) bool { return disabled[name] }); at >= 0 {
		return nil, wrongCallf("dataset %q has enabled = false", chosen[at])
	}
	return chosen, err
}

// namesToAskFor turns the chosen datasets, which are sorted, into the names to give the SQL functions. Each takes a whole group or one member.
// The names are in the order of their units, in which the warehouse locks them.
func namesToAskFor(datasets []warehouse.Dataset, chosen []string, request jobs.Request) (names []string, err error) {
	members, sizes := map[string][]string{}, map[string]int{}
	for _, d := range datasets {
		if d.Enabled && !d.Removed {
			sizes[d.Unit()]++
		}
		if _, isChosen := slices.BinarySearch(chosen, d.Name); isChosen {
			members[d.Unit()] = append(members[d.Unit()], d.Name)
		}
	}
	coversOnlyChosen := request.Force || request.Kind == jobs.Reconcile || request.Kind == jobs.Backfill
	for _, unit := range slices.Sorted(maps.Keys(members)) {
		switch some := members[unit]; {
		case !coversOnlyChosen || len(some) == sizes[unit]:
			names = append(names, unit)
		case len(some) == 1:
			names = append(names, some[0])
		default:
			return nil, wrongCallf("with no config, --force, --reconcile, --from and --to take all of group %q or one member, not just %s", unit, strings.Join(some, ", "))
		}
	}
	return names, nil
}
