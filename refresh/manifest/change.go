package manifest

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// Change is what a batch does to a manifest.
type Change struct {
	// Clears drops every current entry first. Gone drops the current entries with these names.
	Clears bool
	Gone   []string
	// Put become the current entries of their names.
	Put []Entry
	// Vacated are the names whose file was renamed and took its rows along. Each gets a last, empty version that no
	// later file can continue.
	Vacated []string
	// Lasting says that the entries which this change drops must stay, because the table keeps the rows of those
	// versions or a revert may bring them back. Otherwise they stay only as long as a rewind could need them. Restated
	// are the names to which Lasting does not apply, because their new entry says all that the old one did.
	Lasting  bool
	Restated []string
}

// Apply makes a batch's change.
func (m Manifest) Apply(ctx context.Context, batch int64, change Change) error {
	dropped := slices.Clone(change.Gone)
	for _, e := range change.Put {
		dropped = append(dropped, e.Name)
	}
	if change.Clears || len(dropped) > 0 {
		_, err := m.Conn.Exec(ctx, `update rowmill.file set dropped_by = $2, lasting = $3 and name <> all($4::text[])
			where dataset = $1 and dropped_by is null and ($5 or name = any($6::text[]))`,
			pgx.QueryExecModeDescribeExec, m.Dataset, batch, change.Lasting, append([]string{}, change.Restated...), change.Clears, dropped)
		if err != nil {
			return err
		}
	}
	if len(change.Vacated) > 0 {
		_, err := m.Conn.Exec(ctx, `insert into rowmill.file (dataset, name, size, modified, version, digest, since, loaded_by, added_by, dropped_by, lasting)
			select $1, unnest($3::text[]), 0, 'epoch', '', '', 0, $2, $2, $2, true`, m.Dataset, batch, change.Vacated)
		if err != nil {
			return err
		}
	}
	if len(change.Put) == 0 {
		return nil
	}
	columns := []string{"dataset", "name", "size", "modified", "version", "digest", "since", "loaded_by", "reverted", "former_name", "added_by"}
	_, err := m.Conn.CopyFrom(ctx, pgx.Identifier{"rowmill", "file"}, columns, pgx.CopyFromSlice(len(change.Put), func(i int) ([]any, error) {
		e := change.Put[i]
		return []any{m.Dataset, e.Name, e.Size, e.Modified, e.Version, e.Digest, e.Since, e.LoadedBy, e.Reverted, e.FormerName, batch}, nil
	}))
	return err
}
