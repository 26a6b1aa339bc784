// Command bench times rowmill, the floor and the peers that are on PATH (ingestr, pgcopydb, pgloader, dlt),
// on servers and workloads of its own, and checks every result against its source.
//
//	go run ./internal/bench --list
//	go run ./internal/bench --cases 'load-postgres,replace-*' --chart speed.svg
//	go run ./internal/bench --tools rowmill --rowmill before --rowmill after --cases upsert
//
// It needs Postgres 14 or later, psql and bash; MariaDB for some cases; and GNU time for peak memory.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"
)

type options struct {
	rows, runs                           int
	cases, tools, tags, dir, json, chart string
	rowmills                             []string
	timeout                              time.Duration
	list                                 bool
}

func main() {
	var o options
	flag.IntVar(&o.rows, "rows", 2_000_000, "the rows of the reference workload; some cases take a share of them")
	flag.IntVar(&o.runs, "runs", 3, "the runs of each tool, of which the median counts")
	flag.StringVar(&o.cases, "cases", "*", "comma-separated `patterns` of the cases to run")
	flag.StringVar(&o.tools, "tools", "", "comma-separated `names`: rowmill, floor, in-place, ingestr, pgcopydb, pgloader, dlt, subscription (default: all that are on PATH)")
	flag.StringVar(&o.tags, "tags", "", "build `tags` for rowmill")
	flag.StringVar(&o.dir, "dir", "", "the `folder` whose disk holds the data during the run (default: the temporary one)")
	flag.StringVar(&o.json, "json", "", "write every figure to this `file`")
	flag.StringVar(&o.chart, "chart", "", "write an SVG bar chart to this `file`")
	flag.DurationVar(&o.timeout, "timeout", 15*time.Minute, "the longest that one run of a tool may take")
	flag.BoolVar(&o.list, "list", false, "list the cases instead of running them")
	flag.Func("rowmill", "time this `program` instead of building one; repeat it to compare several", func(path string) error {
		path, err := filepath.Abs(path)
		o.rowmills = append(o.rowmills, path)
		return err
	})
	flag.Parse()
	if flag.NArg() > 0 || o.rows < 100 || o.runs < 1 {
		fmt.Fprintln(os.Stderr, "bench takes only flags, with --rows from 100 and --runs from 1; see --help")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "bench:", err)
		}
		os.Exit(1)
	}
}

func (o options) run(ctx context.Context) error {
	cases, err := selectCases(o.cases)
	if err != nil {
		return err
	}
	if o.list {
		for _, c := range cases {
			fmt.Printf("%-27s %s\n", c.name, c.title)
		}
		return nil
	}
	dir, err := os.MkdirTemp(o.dir, "rowmill-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	built, args := filepath.Join(dir, "rowmill"), os.Args[1:]
	if o.rowmills == nil {
		o.rowmills, args = []string{built}, append(slices.Clone(args), "--rowmill", built)
	}
	tools, err := selectTools(o.tools, o.rowmills)
	if err != nil {
		return err
	}
	// The build may download modules, so it comes before the network goes.
	if slices.ContainsFunc(tools, func(t *tool) bool { return t.program == built }) {
		if err := buildRowmill(ctx, built, o.tags); err != nil {
			return err
		}
	}
	if offline() {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("switching loopback on: %w", err)
		}
	} else if slices.ContainsFunc(tools, func(t *tool) bool { return t.role == rolePeer }) {
		return rerunOffline(ctx, args)
	}

	b := newBench(dir)
	defer b.close()
	b.rows, b.runs, b.timeout, b.tools = o.rows, o.runs, o.timeout, tools
	r, err := b.run(ctx, cases)
	return errors.Join(err, o.write(r), r.fault())
}

func buildRowmill(ctx context.Context, path, tags string) error {
	build := exec.CommandContext(ctx, "go", "build", "-tags", tags, "-o", path, "github.com/rowmill/rowmill/cmd/rowmill")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building rowmill: %w\n%s", err, output)
	}
	return nil
}

// run returns the cases that it finished, even with an error.
func (b *bench) run(ctx context.Context, cases []benchCase) (r *report, err error) {
	r = &report{Machine: fmt.Sprintf("%d cores (%s/%s)", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH), Runs: b.runs, Versions: map[string]string{}}
	for _, t := range b.tools {
		if r.Versions[t.name], err = t.version(ctx, b.dir); err != nil {
			return r, err
		}
	}
	for _, c := range cases {
		finished, err := b.runCase(ctx, c)
		if err != nil {
			return r, fmt.Errorf("%s: %w", c.name, err)
		}
		if len(finished.Results) > 0 {
			r.Cases = append(r.Cases, finished)
		}
		for name, version := range map[string]string{"Postgres": b.postgres.version, "MariaDB": b.mariadb.version} {
			if version != "" {
				r.Versions[name] = versionNumber.FindString(version)
			}
		}
	}
	return r, nil
}

func (o options) write(r *report) error {
	if len(r.Cases) == 0 {
		return nil
	}
	r.writeMarkdown(os.Stdout)
	figures, err := json.MarshalIndent(r, "", "  ")
	if err == nil && o.json != "" {
		err = os.WriteFile(o.json, append(figures, '\n'), 0o644)
	}
	if o.chart != "" {
		err = errors.Join(err, os.WriteFile(o.chart, r.chart(), 0o644))
	}
	return err
}
