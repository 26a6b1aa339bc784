// Package manifest records which files a dataset has read, in the table rowmill.file. Its calls run in whatever
// transaction their connection is in.
//
// There is an [Entry] for each version of a file. The latest entry of a name is called current, and shows whether the
// file has changed since it was read. The earlier ones are called dropped.
//
// Each row of the dataset's table carries a file's name and a batch's id, and the entries tell from those which version
// the row came from. For example, batch 1 reads a.csv. The file is then overwritten, and batch 2 reads it. It then
// grows, and batch 3 reads the new lines. The rows of batches 2 and 3 both belong to the third version, whose Since is
// 2. The rows of batch 1 belong to the first.
//
// A revert removes no entry. It only marks those of its batch as reverted.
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
	// Since is the first batch whose rows with this file name belong to this version. The rows of earlier batches came
	// from a different file of the same name.
	Since int64
	// LoadedBy is the batch whose revert takes this version out of the table, and Reverted says that this has happened.
	LoadedBy int64
	Reverted bool
	// FormerName is set if the file was renamed. It is the name that its rows had in the table before the batch
	// LoadedBy.
	FormerName string
}

// Entries are current entries, by name.
type Entries map[string]Entry

// Versions are the entries of one name, the latest first. An entry is left out if a later version includes its rows, as
// when the file has grown.
type Versions []Entry

// Recent returns the versions down to and including the latest one that is not reverted.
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

// Versions returns the versions of each of these names. It also returns those of any name that has had a file with the
// modification time and the digest of one in like, so that a renamed file can be recognized.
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

// each calls visit with every entry that a query returns. The query is planned anew each time, so that Postgres can
// hash a long list of names. A join with that list would take quadratic time until the table's statistics cover the
// dataset.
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
