package patterns

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/config"
)

// record is a row of rowmill.matched_tables.
type record struct {
	Definition, Source, Location string
	Tables                       []config.Match
	ReadAt                       time.Time
}

type recordKey struct{ definition, source string }

// knowledge is what the warehouse had stored about some patterns at one time. The zero value is empty.
type knowledge struct {
	at time.Time
	// records has a record for each location that the source has had, the latest first.
	records map[recordKey][]record
	// loaded has the datasets that have a warehouse table, each with the source's table that it last read.
	loaded map[string]string
	// standIns has the names of the stand-ins that are defined in the warehouse.
	standIns map[string]bool
}

// recall reads what the warehouse has stored about some patterns. With a nil pool it returns empty knowledge.
func recall(ctx context.Context, pool *pgxpool.Pool, patterns []*config.Pattern) (knowledge, error) {
	k := knowledge{records: map[recordKey][]record{}, standIns: map[string]bool{}}
	if pool == nil || len(patterns) == 0 {
		return k, nil
	}
	var definitions, sources, names []string
	for _, p := range patterns {
		definitions, sources, names = append(definitions, p.Definition), append(sources, p.Source), append(names, p.Name)
	}
	var (
		records  []record
		standIns []string
		batch    pgx.Batch
	)
	batch.Queue(`select definition, source, location, tables, read_at from rowmill.matched_tables
		where (definition, source) in (select * from unnest($1::text[], $2::text[])) order by read_at desc`, definitions, sources,
	).Query(func(rows pgx.Rows) (err error) {
		records, err = pgx.CollectRows(rows, pgx.RowToStructByPos[record])
		return err
	})
	batch.Queue(`select now(),
		(select jsonb_object_agg(dataset, coalesce(state ->> 'source_table', '')) from rowmill.dataset_state where table_id <> 0),
		array(select name from rowmill.definition where name = any ($1) and not removed)`, names,
	).QueryRow(func(row pgx.Row) error { return row.Scan(&k.at, &k.loaded, &standIns) })
	if err := pool.SendBatch(ctx, &batch).Close(); err != nil {
		return k, fmt.Errorf("warehouse: %w", err)
	}
	for _, r := range records {
		key := recordKey{r.Definition, r.Source}
		k.records[key] = append(k.records[key], r)
	}
	for _, name := range standIns {
		k.standIns[name] = true
	}
	return k, nil
}

func (k knowledge) isLoaded(dataset string) bool {
	_, isLoaded := k.loaded[dataset]
	return isLoaded
}

// recordOf returns the pattern's record for its source's present location. If there is none, because the source has
// just moved, it returns the latest other record and false.
func (k knowledge) recordOf(conf *config.Config, p *config.Pattern) (r record, isOwn bool) {
	records := k.records[recordKey{p.Definition, p.Source}]
	for _, r := range records {
		if r.Location == conf.Sources[p.Source].Location {
			return r, true
		}
	}
	if len(records) > 0 {
		r = records[0]
	}
	return r, false
}

func (k knowledge) tables(conf *config.Config, p *config.Pattern) []config.Match {
	r, _ := k.recordOf(conf, p)
	return r.Tables
}

// findings combines each pattern's stored tables with the outcome of this process's own reading, if it made one.
func (k knowledge) findings(conf *config.Config, read map[*config.Pattern]config.Finding) map[*config.Pattern]config.Finding {
	findings := map[*config.Pattern]config.Finding{}
	for _, p := range conf.Patterns {
		finding := config.Finding{Tables: k.tables(conf, p), Current: read[p].Current, Fault: read[p].Fault}
		if k.records[recordKey{p.Definition, p.Source}] == nil {
			finding.Tables = k.formerlyNamed(p)
		}
		findings[p] = finding
	}
	return findings
}

// formerlyNamed returns the tables that a definition loaded by name before it had a pattern. They are used until its
// catalog has been read for the first time.
func (k knowledge) formerlyNamed(p *config.Pattern) (tables []config.Match) {
	for dataset, table := range k.loaded {
		if p.Covers(dataset) && p.DatasetOf(table) == dataset {
			tables = append(tables, config.Match{Table: table, Dataset: dataset})
		}
	}
	return tables
}

// store writes the tables in place of the known ones, unless those are from a later reading. If another process has
// replaced them since recall, it writes nothing and reports false, so that the caller can try again.
func (r reading) store(ctx context.Context, pool *pgxpool.Pool, known knowledge, tables []config.Match) (done bool, err error) {
	p := r.pattern
	var replaces *time.Time
	if was, isOwn := known.recordOf(r.conf, p); isOwn {
		if was.ReadAt.After(r.began) {
			return true, nil
		}
		replaces = &was.ReadAt
	}
	stored, err := pool.Exec(ctx, `
		insert into rowmill.matched_tables as m (definition, source, location, tables, read_at) values ($1, $2, $3, $4, $5)
		on conflict (definition, source, location) do update
		set read_at = excluded.read_at, revision = m.revision + (m.tables <> excluded.tables)::integer,
		    tables = case when m.tables = excluded.tables then m.tables else excluded.tables end
		where m.read_at = $6`,
		p.Definition, p.Source, r.conf.Sources[p.Source].Location, append([]config.Match{}, tables...), r.began, replaces)
	if err != nil {
		return false, fmt.Errorf("warehouse: %w", err)
	}
	return stored.RowsAffected() == 1, nil
}

// Forget removes a dataset's table from the matched tables, and reports whether it was among them. It then waits a few
// seconds at most for the daemons to stop offering the dataset.
func Forget(ctx context.Context, pool *pgxpool.Pool, dataset string) (wasMatched bool, err error) {
	forgotten, err := pool.Exec(ctx, `
		update rowmill.matched_tables
		set tables = jsonb_path_query_array(tables, '$[*] ? (@.dataset != $name)', jsonb_build_object('name', $1::text)),
		    revision = revision + 1, read_at = read_at + interval '1 microsecond'
		where tables @> jsonb_build_array(jsonb_build_object('dataset', $1::text))`, dataset)
	if err != nil || forgotten.RowsAffected() == 0 {
		return false, err
	}
	for deadline := time.Now().Add(8 * pollEvery); time.Now().Before(deadline); time.Sleep(pollEvery / 10) {
		var isHeld bool
		if err := pool.QueryRow(ctx, `select exists (select from rowmill.offer where name = $1)`, dataset).Scan(&isHeld); err != nil || !isHeld {
			return true, err
		}
	}
	return true, nil
}
