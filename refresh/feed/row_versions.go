package feed

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

// RowVersions is like Whole, but reads only the changed rows of a large Postgres table. A row's version is the id of
// the transaction that wrote it, its xmin. A stamp (drivers.Stamp) notes a moment in a table's life, and its horizon is
// the transaction id from which rows count as written after that moment.
//
// If the dataset's table is still as the last batch left it, the feed reads the rows that the source has written since,
// and finds those that were deleted. If anything is uncertain, it reads everything. It also does that once a day, in
// case a change left no trace.
type RowVersions struct {
	Whole Whole
	// ReadsAll says that the batch reads everything in any case.
	ReadsAll bool
}

// VersionsPosition records that the dataset's table, at the moment of the stamp Table, was a copy of the source's at
// the moment of the stamp Source. The next batch checks both tables for later changes. So other code that writes the
// table, such as a revert or an erasure, need not update the position.
type VersionsPosition struct {
	// Definition is a hash of the dataset's definition and of the source's columns.
	Definition string        `json:"definition"`
	Source     drivers.Stamp `json:"source"`
	Table      drivers.Stamp `json:"table"`
	// Rows is how many rows both had.
	Rows int64 `json:"rows"`
	// Own are the ids of the dataset's own transactions at or after Table's horizon. Their rows are not edits by
	// someone else.
	Own []int64 `json:"own,omitempty"`
	// ComparedAt is when the last batch began that read every row.
	ComparedAt time.Time `json:"compared_at"`
}

// maxOwn limits VersionsPosition.Own, which grows for as long as an old transaction in the warehouse stays open. The
// rows of an id that is dropped look edited, which causes a read of everything.
const maxOwn = 200

// Read implements Feed.
func (f RowVersions) Read(ctx context.Context, in Input) (Reading, error) {
	if in.HasHooks {
		// What a hook writes cannot be told from the batch's own rows.
		return f.Whole.Read(ctx, in)
	}
	query := newQuery(in, f.Whole.FirstRun || !in.Begun)
	keys, err := describeKeys(in, query)
	if err != nil {
		return Reading{}, err
	}
	stamp, err := stampOf(in, query)
	if err != nil {
		return Reading{}, err
	}
	part := Part{Meaning: AllRows, Complete: true}
	if !stamp.IsTrusted() {
		result, err := in.read(query)
		return onePart(result, part, keys.PrimaryKey, Advance{}), err
	}
	shape, err := in.describe(query)
	if err != nil {
		return Reading{}, err
	}
	checkpoint, err := newVersionsCheckpoint(ctx, in, shape, stamp)
	if err != nil {
		return Reading{}, err
	}

	key, hasKey := findSharedKey(in, shape)
	if last := in.Position.Versions; !f.ReadsAll && hasKey && checkpoint.next.continues(last) && !last.isComparisonDue(in.Dataset.Name, in.Started) {
		changes, err := findChanges(ctx, in, query, key, *last)
		if err != nil {
			return Reading{}, err
		}
		if changes != nil {
			checkpoint.next.Rows, checkpoint.next.ComparedAt, checkpoint.isPartial = changes.total, last.ComparedAt, true
			part.Range.Among = &Among{Values: changes.keys, Disjoint: true, RestMatches: true}
			return onePart(changes.rows, part, keys.PrimaryKey, checkpoint), nil
		}
	}
	result, err := in.read(query)
	result.Rows = result.Rows.Count(&checkpoint.next.Rows)
	return onePart(result, part, keys.PrimaryKey, checkpoint), err
}

// continues reports whether all that may have changed since an earlier position shows in the row versions.
func (p VersionsPosition) continues(earlier *VersionsPosition) bool {
	return earlier != nil && p.Definition == earlier.Definition && p.Source.Continues(earlier.Source) && p.Table.Continues(earlier.Table)
}

// isComparisonDue reports whether a new day has begun for a dataset since every row was read, and that was at least an hour ago.
// Each dataset's day begins at a time of its own, so datasets that were loaded together are not read in full together.
func (p VersionsPosition) isComparisonDue(dataset string, now time.Time) bool {
	offset := time.Duration(xxh3.HashString(dataset) % uint64(day))
	dayOf := func(t time.Time) time.Time { return t.Add(-offset).Truncate(day) }
	return !dayOf(now).Equal(dayOf(p.ComparedAt)) && now.Sub(p.ComparedAt).Abs() >= time.Hour
}

// versionsCheckpoint is the Checkpoint of RowVersions.
type versionsCheckpoint struct {
	table *table.Table
	// next has the table's stamp from before the table was looked at, so an edit that is made during the batch shows in the next one.
	next VersionsPosition
	// isPartial says that the batch read only the changed rows.
	isPartial bool
}

func newVersionsCheckpoint(ctx context.Context, in Input, shape drivers.Shape, source drivers.Stamp) (*versionsCheckpoint, error) {
	definition, err := hashSettings(*in.Dataset, shape)
	if err != nil {
		return nil, err
	}
	stamp, err := in.Table.Stamp(ctx)
	next := VersionsPosition{Definition: definition, Source: source, Table: stamp, ComparedAt: in.Started.UTC()}
	if last := in.Position.Versions; last != nil && stamp.Continues(last.Table) {
		next.Own = slices.DeleteFunc(slices.Clone(last.Own), func(id int64) bool { return id < stamp.Horizon })
	}
	return &versionsCheckpoint{table: in.Table, next: next}, err
}

// hashSettings hashes a dataset's whole definition and its source's columns. It leaves out notify, and uses the id of
// the mask key in place of the secret.
func hashSettings(d spec.Dataset, shape drivers.Shape) (string, error) {
	d.MaskKey, d.Notify = privacy.KeyID(d.MaskKey), nil
	encoded, err := json.Marshal([]any{d, shape})
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:]), err
}

// Save implements Checkpoint. After a batch with bad values it stores no position, so that the next batch reads those
// rows again, and reports them again.
func (c *versionsCheckpoint) Save(ctx context.Context, written Written) (Advance, error) {
	if written.HadBadValues {
		return Advance{}, nil
	}
	id, isSole, err := c.table.SoleWriter(ctx)
	if err != nil || !isSole {
		return Advance{}, err
	}
	next := c.next
	// A batch that read everything may have altered the table, so it takes the new signature. A partial batch alters
	// nothing and keeps the old one, so that the next batch notices if someone else has.
	if !c.isPartial {
		stamp, err := c.table.Stamp(ctx)
		if err != nil {
			return Advance{}, err
		}
		next.Table.Signature = stamp.Signature
	}
	if written.Changed {
		next.Own = append(slices.Clone(next.Own[max(len(next.Own)-maxOwn+1, 0):]), id)
	}
	return Advance{Position: Position{Versions: &next}}, nil
}
