package strategy

import (
	"context"
)

// narrowed returns the target with its scope narrowed to the values or the buckets that a part lists, if it lists any.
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

// narrowedToValues stages the values that a part lists. A feed may add to those until its last row, so the part is returned with its rows on disk.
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

// showOutside shows Loaded the rows that a part's list of values has left alone, since a copy is delivered whole.
func showOutside(ctx context.Context, s Strategy, t Target, part Part) error {
	if t.Loaded == nil || t.Scope.Among == nil || !s.Traits().Mirrors {
		return nil
	}
	outside := t.Scope.Live()
	outside.Among = outside.Among.Others()
	return t.Table.Read(ctx, outside, part.Columns)(t.Loaded)
}

// ranked returns a part with its rows in the order of their ranks, and without those that must give way to the table's.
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
