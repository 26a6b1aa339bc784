package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
)

// checkResult is what --json prints.
type checkResult struct {
	OK       bool `json:"ok"`
	Sources  int  `json:"sources"`
	Datasets int  `json:"datasets"`
	// Patterns counts the definitions, once for each of their sources, whose datasets only --connect can count.
	Patterns int           `json:"unmatched_patterns,omitempty"`
	Errors   config.Faults `json:"errors"`
	// tried ends the line of a valid config.
	tried string
}

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the config",
		Long:  "Check the config, and report every error with its file and line. Nothing is connected to, unless --connect.",
		Example: `  rowmill check
  rowmill check --no-env --conf deploy/conf.d
  rowmill check --connect`,
		Args: arguments(),
	}
	connect := cmd.Flags().Bool("connect", false, "also try each source, each enabled dataset's query, and the warehouse if one is named")
	noEnv := cmd.Flags().Bool("no-env", false, "let variables be unset and secret files be missing")
	a.jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *connect && *noEnv {
			return wrongCallf("--connect needs the variables that --no-env lets go unset")
		}
		conf, err := a.readConfig(*noEnv)
		if err != nil {
			if faults, ok := errors.AsType[config.Faults](err); ok {
				err = a.printCheck(checkResult{Errors: faults})
			}
			return wrongCall{err}
		}
		a.secrets.SetConfig(conf)
		result := checkResult{Sources: len(conf.Sources), Datasets: len(conf.Datasets), Patterns: len(conf.Patterns), Errors: config.Faults{}}
		if result.Patterns > 0 {
			result.tried = "; --connect also finds the tables that its patterns match"
		}
		if *connect {
			conf, result.Errors = a.tryAll(cmd.Context(), conf)
			result.Datasets, result.Patterns = len(conf.Datasets), 0
			result.tried = "; connected to " + plural(result.Sources, "source")
			if a.warehouseURL == "" {
				result.tried += "; no warehouse was named"
			} else {
				result.tried += " and the warehouse"
			}
		}
		return a.printCheck(result)
	}
	return cmd
}

func (a *app) printCheck(result checkResult) (err error) {
	result.OK = len(result.Errors) == 0
	switch {
	case a.json:
		err = a.printJSON(result)
	case result.OK:
		fmt.Fprintf(a.out, "%s is valid: %s, %s%s\n", a.conf, plural(result.Sources, "source"), plural(result.Datasets, "dataset"), result.tried)
	default:
		for _, fault := range result.Errors {
			if fault.File != "" {
				fault.Message = fault.String()
			}
			fmt.Fprintln(a.errs, indented(fault.Message))
		}
	}
	if err == nil && !result.OK {
		return errReported
	}
	return err
}

// tryAll tries the sources side by side, and returns the config with its patterns' datasets, and what went wrong.
func (a *app) tryAll(ctx context.Context, written *config.Config) (*config.Config, config.Faults) {
	pool, err := a.warehouseIfReady(ctx, slices.Collect(maps.Values(written.Sources))...)
	if err == nil && pool == nil && a.pool != nil {
		err = warehouse.CanCreateSchema(ctx, a.pool)
	}
	var conf *config.Config
	if err == nil {
		conf, err = a.withMatches(ctx, written, lookAtCatalog, func(*config.Pattern) bool { return true })
	}
	if err != nil {
		return written, config.Faults{{Message: a.secrets.Redact(drivers.Describe(err))}}
	}
	datasets := map[string][]*config.Dataset{}
	for _, name := range slices.Sorted(maps.Keys(conf.Datasets)) {
		if dataset := conf.Datasets[name]; dataset.Enabled {
			datasets[dataset.Source] = append(datasets[dataset.Source], dataset)
		}
	}
	faults := make([]config.Faults, len(conf.Sources))
	var tries errgroup.Group
	tries.SetLimit(defaultWorkers)
	for i, name := range slices.Sorted(maps.Keys(conf.Sources)) {
		tries.Go(func() error {
			faults[i] = a.trySource(ctx, pool, conf, name, datasets[name])
			return nil
		})
	}
	_ = tries.Wait()
	return conf, append(config.Faults{}, slices.Concat(faults...)...)
}

// trySource connects first, so that a source that is down is one error and one wait, however many datasets it has.
func (a *app) trySource(ctx context.Context, pool *pgxpool.Pool, conf *config.Config, name string, datasets []*config.Dataset) (faults config.Faults) {
	source, err := a.source(conf.Sources[name])
	if err != nil {
		return config.Faults{{Message: conf.Redact(drivers.Describe(err))}}
	}
	session, err := source.Begin(ctx)
	if err != nil {
		return config.Faults{{Message: conf.Redact(fmt.Sprintf("source %q: %s", name, drivers.Describe(err)))}}
	}
	session.Close()
	obstacles, err := checkLog(ctx, a.pool, name, source, datasets)
	for _, obstacle := range append(obstacles, err) {
		if obstacle != nil {
			faults = append(faults, config.Fault{Message: conf.Redact(fmt.Sprintf("source %q: %s", name, drivers.Describe(obstacle)))})
		}
	}
	for _, dataset := range datasets {
		_, err := a.sample(ctx, pool, conf, dataset.Name, 1)
		if err != nil && pool != nil {
			// A misspelt key or table also puts the cursor in doubt, which is found before the source is asked.
			_, atSource := a.sample(ctx, nil, conf, dataset.Name, 1)
			err = cmp.Or(atSource, err)
		}
		if err != nil {
			faults = append(faults, config.Fault{File: dataset.File, Line: dataset.Line, Message: fmt.Sprintf("dataset %q: %v", dataset.Name, err)})
		}
	}
	return faults
}
