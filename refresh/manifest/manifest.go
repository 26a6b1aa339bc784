// Package manifest stores which files a dataset has read, in the table rowmill.file. Its calls run in whatever transaction their connection is in.
//
// It has an entry for each version of a file. The latest of a name is current, and tells whether the file has changed since. The others are dropped.
// Together they tell which bytes a row came from, by the name and the batch that the row has. If a.csv was read by batch 1, was
// overwritten for batch 2 and grew for batch 3, its rows from batch 2 on are those of the third version, and the earlier ones those of the first.
// A revert changes none of that. It only marks its batch's entries, which are then passed over.
package manifest

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
)

// Entry is a version of a file, as it was read.
type Entry struct {
	drivers.File
	// Since is the first batch whose rows of that name are this version's. The rows of earlier batches are those of another file.
	Since int64
	// LoadedBy is the batch whose revert takes this version out of the table, and Reverted says that this has happened.
	LoadedBy int64
	Reverted bool
	// FormerName is the name under which the table had its rows before that batch, if it was renamed.
	FormerName string
}

// Entries are current ones, by name.
type Entries map[string]Entry

// Versions are the entries of one name, the latest first, without those whose place a later one has taken.
type Versions []Entry

// Recent returns the latest version that is not reverted, after the reverted ones that followed it.
func (v Versions) Recent() Versions {
	if at := slices.IndexFunc(v, isLoaded); at >= 0 {
		return v[:at+1]
	}
	return v
}

// Latest returns the latest version that is not reverted, if there is one.
func (v Versions) Latest() (Entry, bool) {
	if at := slices.IndexFunc(v, isLoaded); at >= 0 {
		return v[at], true
	}
	return Entry{}, false
}

func isLoaded(e Entry) bool { return !e.Reverted }

// Manifest is the entries of one dataset.
type Manifest struct {
	Conn    *pgx.Conn
	Dataset string
}

// All returns every current entry.
func (m Manifest) All(ctx context.Context) (Entries, error) { return m.current(ctx, "true") }

// Named returns the current entries that have these names.
func (m Manifest) Named(ctx context.Context, names ...string) (Entries, error) {
	return m.current(ctx, "name = any($2::text[])", names)
}

// ModifiedSince returns the current entries of the files that were modified at a time or later.
func (m Manifest) ModifiedSince(ctx context.Context, since time.Time) (Entries, error) {
	return m.current(ctx, "modified >= $2", since)
}

const entryColumns = "name, size, modified, version, digest, since, loaded_by, reverted, former_name"

func (m Manifest) current(ctx context.Context, condition string, args ...any) (Entries, error) {
	entries := Entries{}
	err := m.each(ctx, func(e Entry) { entries[e.Name] = e },
		`select `+entryColumns+` from rowmill.file where dataset = $1 and dropped_by is null and `+condition, args...)
	return entries, err
}

// mostVersions is how many versions of a name are looked at, not counting the reverted ones.
const mostVersions = 8

// Versions returns those of some names, and of each name that has had a file with the time and the bytes of one of some files.
func (m Manifest) Versions(ctx context.Context, names []string, like []drivers.File) (map[string]Versions, error) {
	times, digests := make([]time.Time, len(like)), make([]string, len(like))
	for i, file := range like {
		times[i], digests[i] = file.Modified, file.Digest
	}
	const latest = `order by added_by desc, dropped_by desc nulls first limit 1`
	versions := map[string]Versions{}
	err := m.each(ctx, func(e Entry) { versions[e.Name] = append(versions[e.Name], e) }, `with recursive version as (
			select f.*, 1 as depth
			from (select unnest($2::text[]) union select name from rowmill.file where dataset = $1 and modified = any($3::timestamptz[]) and digest = any($4::text[])) asked (name),
				lateral (select * from rowmill.file where dataset = $1 and name = asked.name `+latest+`) f
			union all
			select f.*, later.depth + (not later.reverted)::int
			from version later, lateral (select * from rowmill.file
				where dataset = $1 and name = later.name and added_by < case when later.reverted then later.added_by else later.since end `+latest+`) f
			where later.depth < $5 or later.reverted)
		select `+entryColumns+` from version order by added_by desc`, names, times, digests, mostVersions)
	return versions, err
}

// each plans its query each time, so that Postgres can hash a long list of names. A join with that list would
// take quadratic time for as long as the statistics know nothing of the dataset.
func (m Manifest) each(ctx context.Context, visit func(Entry), query string, args ...any) error {
	found, _ := m.Conn.Query(ctx, query, append([]any{pgx.QueryExecModeDescribeExec, m.Dataset}, args...)...)
	var e Entry
	_, err := pgx.ForEachRow(found, []any{&e.Name, &e.Size, &e.Modified, &e.Version, &e.Digest, &e.Since, &e.LoadedBy, &e.Reverted, &e.FormerName}, func() error {
		e.Modified = e.Modified.UTC()
		visit(e)
		return nil
	})
	return err
}
