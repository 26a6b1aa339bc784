package feed

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
)

// This file detects a source that has been restored from a backup. Say that the cursor is 1000 and the backup ends at
// id 900. The source now gives the ids from 901 on to new rows, and no refresh would look for those.
//
// The sign is that the source's highest key has fallen below the cursor. That also happens when its newest rows are
// deleted, so its highest rows are compared with the table's. After a mere delete they are still the same.

const (
	// comparedKeys is how many of the source's highest keys are looked up in the table. An upsert's table may have none of the first few.
	comparedKeys = 32
	// firstSpan is how far below the cursor those keys are first looked for. Each time that none is found, the span is
	// multiplied by spanGrowth.
	firstSpan, spanGrowth = 128, 256
)

// checkNotReissued returns a *DoubtError if the source has given keys that were already loaded to other rows. The
// caller must use the result that it returns in place of unseen, which it may have read to disk.
func (r *keyedRead) checkNotReissued(ctx context.Context, in Input, unseen rows.Result) (rows.Result, error) {
	key, reached := r.tracker.Key, in.Position.Cursor
	if reached == nil || in.Position.Vouched || !canTellReissued(in, key) || len(in.Unfilled) > 0 {
		return unseen, nil
	}
	isUsual := func() bool { return r.receded == nil && r.tracker.Reaches(*reached) }
	if isUsual() {
		return unseen, nil
	}
	// Read the rest of the rows to disk. One of them may yet reach the cursor, and if none does, the session must be
	// free for another query.
	buffered, err := in.Scratch.Buffered(unseen.Rows)
	unseen.Rows = buffered.Stream
	if err != nil || isUsual() {
		return unseen, err
	}

	highest, err := highestKeys(in, key, r.query, *reached, cmp.Or(r.receded, reached).Rank)
	if err != nil {
		return unseen, err
	}
	if len(highest) == 0 {
		r.receded = reached
		return unseen, nil
	}
	top := key.AtRank(highest[len(highest)-1])
	if r.receded == nil && top.Rank == reached.Rank {
		return unseen, nil // The cursor's row is still there. The query just did not ask for it.
	}
	if r.receded == nil || r.receded.Rank != top.Rank || top.Rank == reached.Rank {
		err = r.compareWithTable(ctx, in, highest)
	}
	r.receded = &top
	if r.tracker.Reaches(*reached) {
		r.receded = nil
	}
	return unseen, err
}

// canTellReissued reports whether the key is like an id, the table shows the rows as they were read, and the source can be asked at no cost.
func canTellReissued(in Input, key cursor.Key) bool {
	traits := in.Session.Traits()
	return key.Type.IsInteger() && !key.IsTime() && in.Filled && in.Dataset.Transform == "" && !traits.Billed && !traits.Unfiltered
}

// vouch completes the position to which a user has moved the cursor. It notes how the source stands now, so that
// checkNotReissued does not raise a doubt about what the user has just accepted.
func vouch(in Input, key cursor.Key, to Position) (Position, error) {
	from := in.Position
	if !from.HasCursor() || from.Vouched || from.KeyType != to.KeyType || to.Cursor.Rank > from.Cursor.Rank || !canTellReissued(in, key) {
		to.Vouched = true
		return to, nil
	}
	highest, err := highestKeys(in, key, newQuery(in, false), *to.Cursor, to.Cursor.Rank)
	switch {
	case len(highest) == 0:
		to.Receded = to.Cursor
	case highest[len(highest)-1] < to.Cursor.Rank:
		to.Receded = new(key.AtRank(highest[len(highest)-1]))
	}
	return to, err
}

// highestKeys returns the source's highest keys up to reached, at most comparedKeys of them, in ascending order. It
// looks from just below start, and then further and further down.
func highestKeys(in Input, key cursor.Key, query drivers.Query, reached cursor.Point, start int64) (highest []int64, err error) {
	query.Only = []string{key.Name}
	lowest, err := parseInitial(in.Dataset, key)
	if err != nil {
		return nil, err
	}
	for span, isLast := int64(firstSpan), false; len(highest) == 0 && !isLast; span *= spanGrowth {
		from := new(key.AtRank(start - span))
		isLast = from.Rank > start || from.Rank < 0 || span > math.MaxInt64/spanGrowth || lowest != nil && from.Rank <= lowest.Rank
		if isLast {
			from = lowest
		}
		result, err := cursor.Between(key, query, from, &reached, in.read)
		if err != nil {
			return nil, err
		}
		if result.Empty {
			continue
		}
		at, err := drivers.Find(result.Columns, key.Name)
		if err != nil {
			return nil, err
		}
		err = result.Rows.Each(func(row pgcopy.Row) error {
			rank := pgcopy.Integer(row.Field(at))
			if i, found := slices.BinarySearch(highest, rank); !found {
				highest = slices.Insert(highest, i, rank)
				highest = highest[max(len(highest)-comparedKeys, 0):]
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return highest, nil
}

// compareWithTable takes the highest of these keys that the table has too. It returns a *DoubtError unless some row
// with that key is the same in the table and at the source.
func (r *keyedRead) compareWithTable(ctx context.Context, in Input, keys []int64) error {
	key := r.tracker.Key
	from, to := key.AtRank(keys[0]), key.AtRank(keys[len(keys)-1])
	atSource, err := cursor.Between(key, r.query, &from, &to, in.read)
	if err != nil || atSource.Empty {
		return err
	}
	stored := asStored(in, atSource.Columns, []string{key.Name})
	if stored == nil {
		return nil
	}
	var compared []int
	for i, column := range atSource.Columns {
		// A column that is new has no values in the table yet.
		if stored[i].Name != "" && slices.Contains(rows.Names(in.Columns), column.Name) {
			compared = append(compared, i)
		}
	}
	keyAt, _ := drivers.Find(atSource.Columns, key.Name)
	identity := match.NewIdentity(atSource.Columns, compared)

	type keyedRow struct {
		key  int64
		hash uint64
	}
	ofSource := map[keyedRow]bool{}
	err = atSource.Rows.Each(func(row pgcopy.Row) error {
		ofSource[keyedRow{pgcopy.Integer(row.Field(keyAt)), identity.Hash(row)}] = true
		return nil
	})
	if err != nil {
		return err
	}
	// agrees has an entry for each of the keys that the table has. It is true if a row with that key equals one at the
	// source.
	agrees := map[int64]bool{}
	err = readStored(ctx, in, stored, keyAt, Range{From: from.Value.Text}).Each(func(row pgcopy.Row) error {
		if row.Field(keyAt) == nil {
			return nil
		}
		if rank := pgcopy.Integer(row.Field(keyAt)); slices.Contains(keys, rank) {
			agrees[rank] = agrees[rank] || ofSource[keyedRow{rank, identity.Hash(row)}]
		}
		return nil
	})
	if err != nil || len(agrees) == 0 {
		return err
	}
	highest := slices.Max(slices.Collect(maps.Keys(agrees)))
	if agrees[highest] {
		return nil
	}
	reached := in.Position.Cursor.Value.Text
	return &DoubtError{
		Reason: fmt.Sprintf("the source's highest %s has been below the cursor, %s, and its row with %[1]s = %[3]d is not the one that was loaded, as after a restore from a backup",
			key.Name, reached, highest),
		StartOver: true,
		Otherwise: fmt.Sprintf("If the source has only lost its newest rows and changed that one, go on with:\n  rowmill cursor %s --set=%s", spec.ShellWord(in.Dataset.Name), reached),
	}
}
