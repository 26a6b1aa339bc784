package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// source is a workload, built.
type source struct {
	workload
	// rows is the size of one table.
	rows int
	// reference has all the rows in a Postgres table, "items", with the column "part" if they are split.
	// It is the source itself or, for another engine, its twin: the floor reads it, and results must equal it.
	reference *database
	maria     *database
	// urls has one URL, or one for each tenant.
	urls []string
	// folder has the files, if the engine has any.
	folder  string
	columns []typedColumn
	digest  string
	closers []func()
}

func (b *bench) buildSource(ctx context.Context, w workload) (s *source, err error) {
	s = &source{workload: w, rows: max(1, b.rows/max(1, w.share)/max(1, w.parts))}
	pg, maria := &b.postgres, &b.mariadb
	if w.logged {
		pg, maria = &b.loggedPostgres, &b.loggedMariaDB
	}
	if s.reference, err = s.newDatabase(ctx, pg); err != nil {
		return s, err
	}
	if err := s.reference.exec(ctx, s.postgresTable(0, w.parts)...); err != nil {
		return s, err
	}
	switch {
	case w.engine == mariadb:
		err = s.buildMariaDB(ctx, maria)
	case w.engine == sqlite:
		err = s.buildSQLite(ctx, b.dir)
	case w.engine == api:
		err = s.buildAPI(ctx, b.dir)
	case w.engine.hasFiles():
		err = s.buildFiles(ctx, b.dir)
	case w.tenants():
		err = s.buildTenants(ctx, &b.postgres)
	default:
		s.urls = []string{s.reference.URL}
	}
	if err != nil {
		return s, err
	}
	if s.columns, err = columnsOf(ctx, s.reference, "items"); err != nil {
		return s, err
	}
	return s, s.takeDigest(ctx)
}

func (s *source) newDatabase(ctx context.Context, on *server) (*database, error) {
	d, err := on.newDatabase(ctx)
	s.closers = append(s.closers, func() { d.drop(ctx) })
	return d, err
}

func (s *source) close() {
	for _, closer := range s.closers {
		closer()
	}
}

// postgresTable makes the rows of one part or, if parts is not 0, of that many. Each part's
// ids start one higher than those of the last, so parts overlap and yet no two are alike.
func (s *source) postgresTable(part, parts int) []string {
	definitions, values := s.shape.sql(postgres)
	from, key := fmt.Sprintf("generate_series(%d::bigint, %d) seq", part+1, part+s.rows), "id"
	if parts > 0 {
		definitions, values, key = definitions+", part text", values+", 'p' || part", "part, id"
		from = fmt.Sprintf("generate_series(0, %d) part, generate_series(part + 1::bigint, part + %d) seq", parts-1, s.rows)
	}
	statements := []string{"create table items (" + definitions + ")", "insert into items select " + values + " from " + from}
	if !s.keyless {
		statements = append(statements, "alter table items add primary key ("+key+")")
	}
	if s.shape.indexed != "" {
		statements = append(statements, "create index items_cursor on items ("+s.shape.indexed+")")
	}
	return append(statements, settleSource)
}

const settleSource = "vacuum (freeze, analyze) items"

func (s *source) buildTenants(ctx context.Context, on *server) error {
	for part := range s.parts {
		tenant, err := s.newDatabase(ctx, on)
		if err != nil {
			return err
		}
		if err := tenant.exec(ctx, s.postgresTable(part, 0)...); err != nil {
			return err
		}
		s.urls = append(s.urls, tenant.URL)
	}
	return nil
}

func (s *source) buildMariaDB(ctx context.Context, on *server) (err error) {
	if s.maria, err = s.newDatabase(ctx, on); err != nil {
		return err
	}
	s.urls = []string{s.maria.URL}
	definitions, values := s.shape.sql(mariadb)
	for part, table := range s.tables() {
		err := s.maria.exec(ctx,
			fmt.Sprintf("create table %s (%s, primary key (id), index (%s))", table, definitions, s.shape.indexed),
			fmt.Sprintf("insert into %s select %s from seq_%d_to_%d", table, values, part+1, part+s.rows),
			"analyze table "+table)
		if err != nil {
			return err
		}
	}
	return nil
}

// change applies a case's change for one round, counted from 1.
func (s *source) change(ctx context.Context, c benchCase, round int) error {
	if len(c.change) == 0 {
		return nil
	}
	filled := strings.NewReplacer("{touch}", s.shape.touch, "{rows}", strconv.Itoa(s.rows), "{round}", strconv.Itoa(round))
	for _, d := range []*database{s.reference, s.maria} {
		statements := c.change
		if d == nil {
			continue
		} else if d == s.maria && c.mariaChange != nil {
			statements = c.mariaChange
		}
		for _, statement := range statements {
			if err := d.exec(ctx, filled.Replace(statement)); err != nil {
				return err
			}
		}
	}
	// A vacuum would fill the log that is about to be read.
	if s.logged {
		return s.takeDigest(ctx)
	}
	if err := s.reference.exec(ctx, settleSource); err != nil {
		return err
	}
	if s.engine.hasFiles() {
		if err := s.writeFiles(ctx, round, s.rows); err != nil {
			return err
		}
	}
	return s.takeDigest(ctx)
}
