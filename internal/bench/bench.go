package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
)

// bench times tools on cases, one at a time.
type bench struct {
	rows, runs int
	// timeout limits each run of a tool.
	timeout  time.Duration
	tools    []*tool
	dir      string
	progress io.Writer

	postgres, mariadb, warehouse server
	// loggedPostgres and loggedMariaDB keep a log that can be followed.
	loggedPostgres, loggedMariaDB server
	// sources are kept for later cases while they are unchanged.
	sources map[workload]*source
}

func newBench(dir string) *bench {
	return &bench{
		dir: dir, progress: os.Stderr, sources: map[workload]*source{},
		postgres: server{engine: testserver.EnginePostgres, parent: dir},
		// A subscription would otherwise wait up to five seconds to start.
		warehouse: server{engine: testserver.EnginePostgres, parent: dir, settings: map[string]string{"wal_retrieve_retry_interval": "10ms"}},
		// Only the making of the changes gains from commits that do not wait for the disk.
		loggedPostgres: server{engine: testserver.EnginePostgres, parent: dir, settings: map[string]string{
			"wal_level": "logical", "max_slot_wal_keep_size": "50GB", "max_replication_slots": "100", "synchronous_commit": "off",
		}},
		loggedMariaDB: server{engine: testserver.EngineMariaDB, parent: dir, settings: map[string]string{
			"log_bin": "binlog", "binlog_format": "ROW", "binlog_row_metadata": "FULL", "innodb_flush_log_at_trx_commit": "0",
		}},
		mariadb: server{engine: testserver.EngineMariaDB, parent: dir},
	}
}

func (b *bench) close() {
	for _, s := range b.sources {
		s.close()
	}
	b.postgres.close()
	b.mariadb.close()
	b.warehouse.close()
	b.loggedPostgres.close()
	b.loggedMariaDB.close()
}

// runCase gives each tool a turn in each round, in an order that rotates. A tool that
// fails is left out from then on, and its result says why; the error is the benchmark's own.
func (b *bench) runCase(ctx context.Context, c benchCase) (report caseReport, err error) {
	report = caseReport{Name: c.name, Title: c.title}
	var jobs []*job
	for _, t := range b.tools {
		if t.can(c) {
			jobs = append(jobs, &job{benchCase: c, tool: t})
			report.Results = append(report.Results, &result{Tool: t.name, Role: t.role})
		}
	}
	if len(jobs) == 0 {
		return report, nil
	}
	s := b.sources[c.workload]
	if s == nil {
		fmt.Fprintf(b.progress, "%s: building the source\n", c.name)
		if s, err = b.buildSource(ctx, c.workload); err != nil {
			s.close()
			return report, err
		}
		b.sources[c.workload] = s
	}
	if c.change != nil {
		// Each case starts from the same rows, in the same order.
		delete(b.sources, c.workload)
		defer s.close()
	}
	report.Rows = s.rows * max(1, c.parts)
	urls := s.urls
	if c.distant {
		link, cut := context.WithCancel(ctx)
		defer cut()
		url, err := distantURL(link, urls[0])
		if err != nil {
			return report, err
		}
		urls = []string{url}
	}
	for _, j := range jobs {
		j.source, j.urls = s, urls
		defer j.discard(ctx)
	}
	for round := range b.runs {
		restores := round > 0 && c.restore != nil
		if restores {
			if err := s.change(ctx, benchCase{change: c.restore}, round); err != nil {
				return report, err
			}
		}
		for i, j := range jobs {
			if !j.startsEmpty() && (round == 0 || restores) {
				b.record(report.Results[i], c, b.preload(ctx, j))
			}
		}
		if err := s.change(ctx, c, round+1); err != nil {
			return report, err
		}
		for turn := range jobs {
			i := (turn + round) % len(jobs)
			if r := report.Results[i]; r.Error == "" && ctx.Err() == nil {
				b.record(r, c, b.takeTurn(ctx, jobs[i], r))
			}
		}
	}
	report.summarize()
	return report, ctx.Err()
}

func (b *bench) record(r *result, c benchCase, err error) {
	if err == nil {
		return
	}
	fmt.Fprintf(b.progress, "%s: %s: %v\n", c.name, r.Tool, err)
	if errors.Is(err, errMismatch) {
		r.Mismatch = err.Error()
	} else {
		r.Error = err.Error()
	}
}

func (j *job) startsEmpty() bool { return j.action == firstLoad || j.tool.role == roleFloor }

// empty gives the job a new database and folder.
func (b *bench) empty(ctx context.Context, j *job) (err error) {
	j.discard(ctx)
	if j.dir, err = os.MkdirTemp(b.dir, "job-"); err != nil {
		return err
	}
	if j.warehouse, err = b.warehouse.newDatabase(ctx); err != nil || j.tool.role != roleRowmill {
		return err
	}
	return j.installRowmill(ctx)
}

func (j *job) discard(ctx context.Context) {
	j.warehouse.drop(ctx)
	_ = os.RemoveAll(j.dir)
	j.warehouse, j.dir = nil, ""
}

// preload is the first load that precedes a timed refresh.
func (b *bench) preload(ctx context.Context, j *job) error {
	j.loaded = false
	if err := b.empty(ctx, j); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	args, err := j.tool.command(j)
	if err != nil {
		return err
	}
	_, err = j.run(limited, args)
	j.loaded = true
	return err
}

func (b *bench) takeTurn(ctx context.Context, j *job, r *result) error {
	if err := b.settle(ctx, j); err != nil {
		return err
	}
	if j.startsEmpty() {
		// Dropped now, its pages need not be written by the next checkpoint.
		defer j.discard(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	s, err := j.measure(limited)
	if err != nil {
		return errors.Join(limited.Err(), err)
	}
	fmt.Fprintf(b.progress, "%s: %s: %s\n", j.name, r.Tool, seconds(s.Wall))
	r.Samples = append(r.Samples, s)
	tables := j.tables()
	if j.tool.role == roleFloor {
		tables = []string{"items"}
	}
	if r.PrimaryKey, err = hasPrimaryKey(ctx, j.warehouse, tables[0]); err != nil {
		return err
	}
	current := "true"
	if j.strategy == "history" {
		current = j.tool.isCurrent
	}
	return j.source.check(ctx, j.warehouse, tables, current)
}

// settle readies the job's database, and leaves the servers with no work pending.
func (b *bench) settle(ctx context.Context, j *job) (err error) {
	if j.startsEmpty() {
		err = b.empty(ctx, j)
	} else {
		err = j.warehouse.exec(ctx, "vacuum (analyze)")
	}
	if err == nil && j.loaded && j.key == "updated_at" {
		j.since, err = j.warehouse.value(ctx, `select to_char(max(updated_at) + '1 microsecond', 'YYYY-MM-DD"T"HH24:MI:SS.US') from items`)
	}
	if err != nil {
		return err
	}
	return errors.Join(j.source.reference.exec(ctx, "checkpoint"), j.warehouse.exec(ctx, "checkpoint"))
}

func (j *job) measure(ctx context.Context) (s sample, err error) {
	if j.action == steady {
		return j.measureLag(ctx)
	}
	if j.loaded && j.action >= refreshInDaemon {
		return j.runInDaemon(ctx)
	}
	args, err := j.tool.command(j)
	if err != nil {
		return s, err
	}
	stopReader := func() (*reading, error) { return nil, nil }
	if j.loaded {
		if stopReader, err = watchTable(ctx, j.warehouse.URL); err != nil {
			return s, err
		}
	}
	s, err = j.countingWAL(ctx, func() (sample, error) { return j.run(ctx, args) })
	var readErr error
	s.Reader, readErr = stopReader()
	return s, errors.Join(err, readErr)
}

func (j *job) countingWAL(ctx context.Context, work func() (sample, error)) (sample, error) {
	before, err := j.warehouse.value(ctx, "select pg_current_wal_insert_lsn()")
	if err != nil {
		return sample{}, err
	}
	s, err := work()
	if err != nil {
		return s, err
	}
	written, err := j.warehouse.value(ctx, "select pg_current_wal_insert_lsn() - '"+before+"'")
	if err == nil {
		s.WAL, err = strconv.ParseFloat(written, 64)
	}
	return s, err
}
