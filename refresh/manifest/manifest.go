// Package manifest stores which files a dataset has read, in the table rowmill.file. Its calls run in whatever transaction their connection is in.
//
// A batch writes only the entries that it changes. One that it replaces stays, marked as dropped, for as long as a rewind could need it.
package manifest

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
)

// Entry is a file as it was read.
type Entry struct {
	drivers.File
	// Since is the first batch that read the file since it was last overwritten. Rows of that name which earlier batches wrote are those of another file.
	Since int64
	// LoadedBy is the last batch that read it.
	LoadedBy int64
	// Longer are the files that had its name before, the latest first, as far as each is longer than the next. It may yet turn out to be their start.
	Longer []Content
	// Restored is nil unless the batch that read it is reverted.
	Restored *Restored
}

// Content is the bytes that a file had. It is stored as JSON.
type Content struct {
	Size   int64  `json:"size"`
	Digest string `json:"digest"`
	// Since is that of its Entry.
	Since int64 `json:"since"`
}

// mostLonger bounds an entry whose file is shorter each time that it is overwritten.
const mostLonger = 8

// Contents returns the entry's own content, and then the Longer ones.
func (e Entry) Contents() []Content {
	return append([]Content{{e.Size, e.Digest, e.Since}}, e.Longer...)
}

// LongerThan returns the Longer of a file of some size that takes the entry's place.
func (e Entry) LongerThan(size int64) (longer []Content) {
	for _, content := range e.Contents() {
		if content.Size > size && len(longer) < mostLonger {
			longer = append(longer, content)
		}
	}
	return longer
}

// Entries are by name.
type Entries map[string]Entry

// Manifest is the entries of one dataset.
type Manifest struct {
	Conn    *pgx.Conn
	Dataset string
}

// All returns every entry.
func (m Manifest) All(ctx context.Context) (Entries, error) { return m.load(ctx, "true") }

// Named returns the entries that have these names.
func (m Manifest) Named(ctx context.Context, names ...string) (Entries, error) {
	return m.load(ctx, "name = any($2::text[])", names)
}

// ModifiedSince returns the entries of the files that were modified at a time or later.
func (m Manifest) ModifiedSince(ctx context.Context, since time.Time) (Entries, error) {
	return m.load(ctx, "modified >= $2", since)
}

// load plans its query each time, so that Postgres can hash a long list of names. A join with that list would
// take quadratic time for as long as the statistics know nothing of the dataset.
func (m Manifest) load(ctx context.Context, condition string, args ...any) (Entries, error) {
	found, _ := m.Conn.Query(ctx, `select name, size, modified, version, digest, since, loaded_by, longer, restored
		from rowmill.file where dataset = $1 and dropped_by is null and `+condition, append([]any{pgx.QueryExecModeDescribeExec, m.Dataset}, args...)...)
	entries := Entries{}
	var e Entry
	_, err := pgx.ForEachRow(found, []any{&e.Name, &e.Size, &e.Modified, &e.Version, &e.Digest, &e.Since, &e.LoadedBy, &e.Longer, &e.Restored}, func() error {
		e.Modified = e.Modified.UTC()
		entries[e.Name] = e
		e = Entry{}
		return nil
	})
	return entries, err
}

// Change is what a batch does to a manifest.
type Change struct {
	// Clears drops every entry first.
	Clears bool
	Put    []Entry
	// Gone names the entries to drop.
	Gone []string
}

// Apply makes a batch's change.
func (m Manifest) Apply(ctx context.Context, batch int64, change Change) error {
	dropped := slices.Clone(change.Gone)
	for _, e := range change.Put {
		dropped = append(dropped, e.Name)
	}
	const drop = `update rowmill.file set dropped_by = $2 where dataset = $1 and dropped_by is null`
	var err error
	if change.Clears {
		_, err = m.Conn.Exec(ctx, drop, m.Dataset, batch)
	} else if len(dropped) > 0 {
		_, err = m.Conn.Exec(ctx, drop+` and name = any($3::text[])`, pgx.QueryExecModeDescribeExec, m.Dataset, batch, dropped)
	}
	if err != nil || len(change.Put) == 0 {
		return err
	}
	columns := []string{"dataset", "name", "size", "modified", "version", "digest", "since", "loaded_by", "longer", "restored", "added_by"}
	_, err = m.Conn.CopyFrom(ctx, pgx.Identifier{"rowmill", "file"}, columns, pgx.CopyFromSlice(len(change.Put), func(i int) ([]any, error) {
		e := change.Put[i]
		return []any{m.Dataset, e.Name, e.Size, e.Modified, e.Version, e.Digest, e.Since, e.LoadedBy, e.Longer, e.Restored, batch}, nil
	}))
	return err
}
