package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/jobs"
	"github.com/rowmill/rowmill/daemon/warehouse"
)

// warnOfDropped names the datasets that --all or --tag would have selected if the config still had them. It leaves the exit status alone.
func (a *app) warnOfDropped(ctx context.Context, conf *config.Config, selected *selection) {
	if selected.isEmpty(nil) {
		return
	}
	tags := selected.tags
	if selected.all {
		tags = nil
	}
	dropped, err := jobs.Dropped(ctx, a.pool, conf, a.folder, tags)
	if err != nil {
		a.explain(a.errs, fmt.Errorf("could not look for datasets that are gone from the config: %w", err))
	}
	if !selected.all {
		// A pattern that lacks the tags was not matched, so the config may have its datasets after all.
		dropped = slices.DeleteFunc(dropped, func(name string) bool {
			return slices.ContainsFunc(conf.Patterns, func(p *config.Pattern) bool { return p.Covers(name) })
		})
	}
	a.printDropped(dropped)
}

// warnOfRemoved is warnOfDropped for a command that has no config, and goes by the daemons'.
func (a *app) warnOfRemoved(datasets []warehouse.Dataset, selected *selection) {
	isSelected := func(tag string) bool { return slices.Contains(selected.tags, tag) }
	var removed []string
	for _, d := range datasets {
		if d.Removed && (selected.all || slices.ContainsFunc(d.Tags, isSelected)) {
			removed = append(removed, d.Name)
		}
	}
	a.printDropped(removed)
}

func (a *app) printDropped(names []string) {
	if len(names) > 0 {
		fmt.Fprintf(a.errs, "warning: gone from the config, and so not refreshed: %s. If that is meant, \"rowmill forget DATASET\" ends this warning.\n", jobs.SomeOf(names))
	}
}
