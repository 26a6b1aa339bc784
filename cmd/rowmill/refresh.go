package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/jobs"
)

func (a *app) refreshCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "refresh DATASET…",
		Short: "Refresh datasets now, and wait",
		Long: `Refresh datasets now, and wait. A running daemon that has the dataset does the
work; if there is none, this process does. A paused dataset is refreshed too.
Naming a group, or any of its datasets, refreshes them all in one transaction.

With no config, it needs only the warehouse's URL and an operator's grants:
it asks a running daemon, and waits.`,
		Example: `  rowmill refresh orders customers
  rowmill refresh --tag nightly --json
  rowmill refresh orders --full
  rowmill refresh orders --from 2026-03-01 --to 2026-04-01
  rowmill refresh --all --deletes
  rowmill refresh --tag mirrors --reconcile`,
	}
	selected := a.selectionFlags(cmd)
	full := cmd.Flags().Bool("full", false, "read everything, make the dataset's rows match, and set the cursor anew")
	force := cmd.Flags().Bool("force", false, "let --full, --from or --to remove rows that the strategy would keep, such as older versions and rows purged at the source")
	deletes := cmd.Flags().Bool("deletes", false, "only look for rows that were deleted at the source, in datasets that have \"deletes\"")
	reconcile := cmd.Flags().Bool("reconcile", false, "compare each whole table with its source and repair it, as \"reconcile\" does on a schedule")
	from := cmd.Flags().String("from", "", "read the key or the windows again from this `value`, inclusive, and make the rows in that range match")
	to := cmd.Flags().String("to", "", "like --from, up to this `value`, exclusive")
	retries := cmd.Flags().Uint16("retries", 0, "further attempts after a retryable fault (default: the dataset's retries)")
	var keepHistory duration
	cmd.Flags().Var(&keepHistory, "keep-history", "how long to keep the records of batches, if no daemon runs (default: as last given, or 30d)")
	asker := newDaemonAsker(a, cmd)
	a.workersFlag(cmd)
	a.jsonFlag(cmd)
	cmd.Args = selected.required
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		for _, end := range []string{"from", "to"} {
			if flag := cmd.Flags().Lookup(end); flag.Changed && flag.Value.String() == "" {
				return wrongCallf("--%s needs a value; leave it out for a range with no such end", end)
			}
		}
		kind, err := onlyKind(map[jobs.Kind]bool{jobs.Full: *full, jobs.Deletes: *deletes, jobs.Reconcile: *reconcile, jobs.Backfill: *from != "" || *to != ""})
		if err != nil {
			return err
		}
		if *force && kind != jobs.Full && kind != jobs.Backfill {
			return wrongCallf("--force applies only to --full, --from and --to")
		}
		request := jobs.Request{Kind: kind, Options: jobs.Options{Force: *force, From: *from, To: *to}}
		if asker.applies(cmd) {
			return asker.refresh(cmd, selected, args, request)
		}
		conf, names, err := a.configured(selected, args...)
		if err != nil {
			return err
		}
		if len(names) == 0 && len(conf.Datasets) > 0 {
			return errAllDisabled
		}
		if kind == jobs.Deletes {
			if names, err = withDeletes(conf, names, args); err != nil {
				return err
			}
		}
		request.Names = names
		if cmd.Flags().Changed("retries") {
			request.Retries = new(int(*retries))
		}
		err = a.doJobs(cmd.Context(), conf, request)
		if err == nil || errors.Is(err, errReported) {
			a.warnOfDropped(cmd.Context(), conf, selected)
			a.prune(cmd.Context(), keepHistory)
			a.tidyLogs(cmd.Context(), conf)
		}
		return err
	}
	return cmd
}

// errAllDisabled keeps a scheduler from taking a refresh of nothing for a success.
var errAllDisabled = wrongCallf("nothing was refreshed, because no enabled dataset is selected; --all and --tag leave out those with enabled = false")

// onlyKind is the one kind of job that the flags ask for, or a plain refresh.
func onlyKind(asked map[jobs.Kind]bool) (jobs.Kind, error) {
	if asked[jobs.Full] && asked[jobs.Deletes] {
		return "", wrongCallf("--full also takes out deleted rows; give it or --deletes, not both")
	}
	only := jobs.Refresh
	for kind, given := range asked {
		if given && only != jobs.Refresh {
			return "", wrongCallf("give only one of --full, --deletes, --reconcile, or a range with --from and --to")
		}
		if given {
			only = kind
		}
	}
	return only, nil
}

// withDeletes keeps the selected datasets whose units have a delete check. One that was named must have it.
func withDeletes(conf *config.Config, selected, named []string) ([]string, error) {
	keepsDeleted := func(name string) bool {
		return !slices.ContainsFunc(unitMembers(conf, name), func(member string) bool { return conf.Datasets[member].Deletes != "" })
	}
	switch at := slices.IndexFunc(named, keepsDeleted); {
	case at < 0:
		return slices.DeleteFunc(selected, keepsDeleted), nil
	case conf.Groups[named[at]] != nil:
		return nil, wrongCallf(`no dataset of group %q has "deletes"`, named[at])
	default:
		return nil, wrongCallf(`dataset %q has no "deletes"`, named[at])
	}
}

// prune leaves the exit status alone, since that is about the refreshes.
func (a *app) prune(ctx context.Context, keepHistory duration) {
	var keep *time.Duration
	if keepHistory.text != "" {
		keep = &keepHistory.value
	}
	if err := jobs.PruneIfDue(ctx, a.newEngine(a.pool), keep); err != nil {
		a.explain(a.errs, fmt.Errorf("could not prune the history: %w", err))
	}
}
