package strategy

import (
	"context"
)

// narrowed prepares a target and a part for any operation. It applies the part's Ranks, and narrows the target's scope
// to the values or buckets that the part's range lists. For max_shrink, it counts the rows that this leaves outside.
func (t Target) narrowed(ctx context.Context, part Part) (Target, Part, error) {
	part, err := t.ranked(ctx, part)
	whole := t.Scope.Live()
	if err == nil && part.Range.Among != nil {
		t, part, err = t.narrowedToValues(ctx, part)
	}
	t.Scope.Buckets = part.Range.Buckets
	if err != nil || t.Dataset.MaxShrink == nil || t.Scope.Among == nil && t.Scope.Buckets == nil {
		return t, part, err
	}

	all, err := t.Table.Count(ctx, whole)
	if err != nil {
		return t, part, err
	}
	inside, err := t.Table.Count(ctx, t.Scope.Live())
	t.outside = all - inside
	return t, part, err
}

// narrowedToValues stages the values that a part's range lists, and narrows the scope to them. A feed may add values
// until its last row, so the part's rows are first read to disk.
func (t Target) narrowedToValues(ctx context.Context, part Part) (Target, Part, error) {
	buffered, err := t.Scratch.Buffered(part.Rows)
	if err != nil {
		return t, part, err
	}
	part.Result = part.With(buffered.Stream)
	values, err := part.Values(ctx)
	if err != nil {
		return t, part, err
	}
	if t.Listed != nil {
		values = values.With(values.Rows.Tee(t.Listed.Add))
	}
	t.Scope.Among, err = t.Table.Among(ctx, values, part.Range.Among.Except)
	return t, part, err
}

// showOutside passes to t.Loaded the table's rows that lie outside a part's list of values. A table that mirrors its
// source is delivered whole, even if only some of its rows were read.
func showOutside(ctx context.Context, s Strategy, t Target, part Part) error {
	if t.Loaded == nil || t.Scope.Among == nil || !s.Traits().Mirrors {
		return nil
	}
	outside := t.Scope.Live()
	outside.Among = outside.Among.Others()
	return t.Table.Read(ctx, outside, part.Columns)(t.Loaded)
}

// ranked sorts a part's rows by its Ranks, which order the files that they came from. It drops a row if the table has
// one with the same primary key from a later file.
func (t Target) ranked(ctx context.Context, part Part) (Part, error) {
	if part.Ranks == nil {
		return part, nil
	}
	stage, err := t.Table.Stage(ctx, part.Result)
	if err != nil {
		return part, err
	}
	ranked, err := t.Table.Ranked(ctx, t.Scope.Live(), stage, t.Layout.PrimaryKey, *part.Ranks)
	if err != nil {
		return part, err
	}
	remaining, err := t.Scratch.Buffered(ranked)
	part.Result = part.With(remaining.Stream)
	return part, err
}
