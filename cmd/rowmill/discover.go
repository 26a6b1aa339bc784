package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rowmill/rowmill/daemon/discover"
	"github.com/rowmill/rowmill/daemon/patterns"
	"github.com/rowmill/rowmill/drivers"
)

func (a *app) discoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discover SOURCE [PATTERN…]",
		Short: "Print a config for a source's tables and views, or its files",
		Long: `Print a config file that keeps a source's tables and views in step: a pattern for each schema,
and an override for each table that is too large to read whole or needs other keys.
For a folder, S3 or SFTP, files whose names differ only in their numbers become one dataset.
The config need hold only the source, and no warehouse is used.

A pattern has *, ? and […], and matches a table's name with or without its schema, in any letter case.
For files it is written as in a dataset's "files".`,
		Example: `  rowmill discover shop > conf.d/shop_tables.toml
  rowmill discover shop 'sales.*' 'order*' --exclude '*_old'
  rowmill discover shop --new >> conf.d/shop_tables.toml`,
		Args: func(cmd *cobra.Command, args []string) error {
			return arguments("SOURCE")(cmd, args[:min(len(args), 1)])
		},
		ValidArgsFunction: a.completeSource,
	}
	var request discover.Request
	cmd.Flags().BoolVar(&request.New, "new", false, "leave out the tables that a dataset already reads")
	cmd.Flags().StringArrayVar(&request.Exclude, "exclude", nil, "leave out the tables that match this `pattern`; may be repeated")
	a.jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.Source, request.Patterns = args[0], args[1:]
		return a.discover(cmd.Context(), request)
	}
	return cmd
}

// printProposals prints a plan's proposals as JSON, or else its config file.
func printProposals[T any](a *app, source string, proposals []T, file string, omissions []discover.Omission) error {
	if a.json {
		if err := a.printJSON(proposals); err != nil {
			return err
		}
	} else {
		if _, err := fmt.Fprintf(a.out, "# Proposed by \"rowmill discover\" for the source %q. Edit freely.\n%s", source, file); err != nil {
			return err
		}
		fmt.Fprintf(a.errs, "%s: proposed %s\n", source, plural(len(proposals), "dataset"))
	}
	for _, omitted := range omissions {
		fmt.Fprintf(a.errs, "Left out %s: %s\n", printable(omitted.Table), printable(omitted.Reason))
	}
	return nil
}

// printRemarks says what should not be overlooked when the output goes to a file.
func (a *app) printRemarks(plan *discover.Plan) {
	for _, p := range plan.Proposals {
		if p.Credentials != nil {
			fmt.Fprintf(a.errs, "%s may hold passwords or tokens, in: %s\n", printable(p.Table), printable(strings.Join(p.Credentials, ", ")))
		}
	}
	if at := slices.IndexFunc(plan.Proposals, func(p discover.Proposal) bool { return p.DefinedBy != "" }); at >= 0 {
		p := plan.Proposals[at]
		fmt.Fprintf(a.errs, "The dataset %q already reads %s; --new leaves out all such tables.\n", p.DefinedBy, printable(p.Table))
	}
}

func (a *app) discover(ctx context.Context, request discover.Request) (err error) {
	a.emptyFiles = true
	if request.Config, err = a.config(); err != nil {
		return err
	}
	choices := map[string]choice{}
	for name := range request.Config.Sources {
		choices[name] = choice{}
	}
	if _, known := choices[request.Source]; !known {
		return wrongCallf("there is no source %q in %s%s", request.Source, a.conf, nearest(request.Source, choices))
	}
	source, err := a.source(request.Config.Sources[request.Source])
	if err != nil {
		return err
	}
	if source.Traits().Files {
		err = a.discoverFiles(ctx, source, request)
	} else {
		err = a.discoverTables(ctx, source, request)
	}
	if errors.Is(err, patterns.ErrNoCatalog) {
		err = wrongCallf(`%w; write its datasets by hand, and try them with "rowmill preview"`, err)
	}
	if err != nil {
		return fmt.Errorf("source %q: %w", request.Source, err)
	}
	return nil
}

func (a *app) discoverTables(ctx context.Context, source drivers.Source, request discover.Request) error {
	catalog, err := discover.ReadCatalog(ctx, source, request)
	if err != nil {
		return err
	}
	request.Billed = source.Traits().Billed
	plan, err := discover.Propose(request, catalog)
	if err != nil {
		return wrongCall{err}
	}
	file := plan.TOML()
	if !a.json && len(plan.Proposals) > 0 {
		file = discover.FollowAdvice(ctx, source, request) + file
	}
	if err := printProposals(a, request.Source, plan.Proposals, file, plan.Omissions); err != nil {
		return err
	}
	a.printRemarks(plan)
	return nil
}

func (a *app) discoverFiles(ctx context.Context, source drivers.Source, request discover.Request) error {
	all, err := discover.ListFolder(ctx, source)
	if err != nil {
		return err
	}
	plan, err := discover.ProposeFolder(request, all)
	if err != nil {
		return wrongCall{err}
	}
	return printProposals(a, request.Source, plan.Proposals, plan.TOML(), plan.Omissions)
}

// completeSource offers the shell the config's sources, for the first argument.
func (a *app) completeSource(cmd *cobra.Command, given []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(given) == 0 && a.start(cmd, nil) == nil {
		if conf, err := a.readConfig(true); err == nil {
			names = slices.Sorted(maps.Keys(conf.Sources))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
