package convert

import (
	"context"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/usersql"
)

// Pipeline converts a batch's rows as its layout describes.
type Pipeline struct {
	Converter
	Dataset *spec.Dataset
	Layout  *layout.Layout
	Table   *table.Table
	// TableSQL is what {{table}} stands for.
	TableSQL string
	// Schemaless says that a column's values may change kind.
	Schemaless bool
	// StagesFetched fills {{fetched}} even without a transform, because a check or hook reads it.
	StagesFetched bool
}

// Prepared is a part's rows, ready for the strategy.
type Prepared struct {
	rows.Result
	// FetchedSQL is what {{fetched}} stands for, if it was filled.
	FetchedSQL string
	// Fetched has the rows that were fed to the transform. It is nil if there is no transform.
	Fetched *kept.Input
	// RejectedKeys returns the primary keys that the rejected rows would have had in
	// the table. It may be called once Rows has been run, and uses the connection.
	RejectedKeys func(context.Context) ([]rows.Result, error)
	// Withheld returns the rows that the feed leaves out because they were reverted or skipped, converted like the
	// others, or nil if there are none. It may be called once Rows has been run, and uses the connection.
	Withheld func(context.Context) ([]rows.Result, error)
	// Values returns the values that the part's range lists, in the table's types. It may be called once Rows has been
	// run, and uses the connection.
	Values func(context.Context) (rows.Result, error)
	// IsStale runs the transform again, and reports whether its result has changed. It is nil if there is no transform.
	IsStale func(context.Context) (bool, error)
}

// Prepare converts a part's rows. They stream from the source as they are written, unless a cast, a transform or a
// trial needs all of them first.
func (p Pipeline) Prepare(ctx context.Context, part feed.Part) (Prepared, error) {
	if part.Repeated {
		p.Screen.Tally = nil
	}
	l := p.Layout
	var required []string
	if l.Constraint != nil {
		required = l.PrimaryKey
	}
	staged := l.Transform != "" || p.StagesFetched || l.FetchedVersions != nil
	first, second, firstRequired := l.Fetched, l.Loaded, []string(nil)
	if !staged {
		first, second = withoutIgnored(l)
		firstRequired = required
	}

	fetched, err := p.Convert(ctx, part.Rows, first, firstRequired, table.Casting{})
	if err != nil {
		return Prepared{}, err
	}
	if part.Rejected != nil {
		earlier, err := p.quiet().Convert(ctx, part.Rejected, first, nil, table.Casting{})
		if err != nil {
			return Prepared{}, err
		}
		if err := earlier.Rows(fetched.Rejected.Add); err != nil {
			return Prepared{}, err
		}
	}
	prepared := Prepared{Result: fetched.Result}
	if staged {
		if prepared, err = p.stage(ctx, fetched); err != nil {
			return Prepared{}, err
		}
	}
	loaded := Converted{prepared.Result, p.Scratch.Spool()}
	if staged || !slices.Equal(second.From, second.To) {
		if loaded, err = p.Convert(ctx, prepared.Rows, second, required, table.Casting{Schemaless: p.Schemaless}); err != nil {
			return Prepared{}, err
		}
	}
	if staged && part.Range.BoundsKey() {
		if loaded.Result, err = p.withinRange(loaded.Result, part.Range); err != nil {
			return Prepared{}, err
		}
	}
	if loaded, err = p.tryOnTable(ctx, loaded); err != nil {
		return Prepared{}, err
	}
	prepared.Result = loaded.Result
	if part.Void {
		prepared.Rows = rows.Empty
	}
	prepared.RejectedKeys = func(ctx context.Context) ([]rows.Result, error) { return p.rejectedKeys(ctx, fetched, loaded) }
	prepared.Withheld = func(ctx context.Context) ([]rows.Result, error) { return p.withheld(ctx, part) }
	prepared.Values = func(ctx context.Context) (rows.Result, error) { return p.among(ctx, part.Range.Among) }
	return prepared, nil
}

// withheld converts the rows that a feed leaves out. Their bad values are not counted, because they were counted with
// the part's rows.
func (p Pipeline) withheld(ctx context.Context, part feed.Part) ([]rows.Result, error) {
	if part.Withheld == nil || part.Withheld.Len() == 0 {
		return nil, nil
	}
	p.Converter, p.StagesFetched = p.quiet(), false
	prepared, err := p.Prepare(ctx, feed.Part{Rows: part.Withheld.Stream})
	return []rows.Result{prepared.Result}, err
}

// withoutIgnored returns the layout's conversions Fetched and Loaded, changed so that the first already drops the
// columns that are not loaded. A bad value in such a column then does no harm.
func withoutIgnored(l *layout.Layout) (first, second layout.Conversion) {
	first.From = l.Fetched.From
	for i, position := range l.Loaded.Keep {
		first.Add(l.Fetched.Keep[position], drivers.Column{Name: l.Loaded.To[i].Name, Type: l.Fetched.To[position].Type})
		second.Add(i, l.Loaded.To[i])
	}
	second.From = first.To
	return first, second
}

// stage fills {{fetched}}, and returns the rows as they come out of the transform, if there is one.
func (p Pipeline) stage(ctx context.Context, fetched Converted) (Prepared, error) {
	l := p.Layout
	var prepared Prepared
	if l.Transform != "" {
		prepared.Fetched = kept.NewInput(p.Scratch, fetched.Columns)
		fetched.Rows = fetched.Rows.Tee(prepared.Fetched.Rows.Add)
	}
	stage, err := table.FilledStage(ctx, p.Conn, fetched.Result)
	if err != nil {
		return Prepared{}, err
	}
	if prepared.Fetched != nil {
		if err := fetched.Rejected.Stream(prepared.Fetched.Rejected.Add); err != nil {
			return Prepared{}, err
		}
	}
	if l.FetchedVersions != nil {
		if err := stage.KeepLatest(ctx, *l.FetchedVersions); err != nil {
			return Prepared{}, err
		}
	}
	var result *rows.Spool
	if l.Transform == "" {
		result, err = p.Scratch.Buffered(stage.Read(ctx))
	} else {
		result, err = p.Scratch.Buffered(p.transform(ctx, stage))
		err = usersql.Blame(ctx, err, prepared.Fetched)
		prepared.IsStale = func(ctx context.Context) (bool, error) { return match.Differ(result.Stream, p.transform(ctx, stage)) }
	}
	prepared.Result, prepared.FetchedSQL = rows.Result{Columns: l.Result, Rows: result.Stream}, stage.SQL
	return prepared, err
}

func (p Pipeline) transform(ctx context.Context, fetched *table.Stage) rows.Stream {
	return usersql.Transform(ctx, p.Conn, p.Layout.Transform, usersql.Relations{Fetched: fetched.SQL, Table: p.TableSQL}, p.Layout.Result)
}

// withinRange drops the rows whose key, after the transform, is outside the part's range.
func (p Pipeline) withinRange(result rows.Result, keys feed.Range) (rows.Result, error) {
	position, err := drivers.Find(result.Columns, p.Layout.Key)
	if err != nil {
		return result, err
	}
	key := cursor.NewKey(result.Columns[position], p.Dataset.CursorType)
	if !key.IsOwnRank() {
		return result, fmt.Errorf("the key must be loaded as a time or an integer, and %q is %s", key.Name, key.Type)
	}
	var from, to *cursor.Point
	if keys.From != "" {
		first, err := key.Parse(keys.From)
		if err != nil {
			return result, fmt.Errorf("the key must be loaded in the type that it has at the source: %w", err)
		}
		from = &first
	}
	if keys.To != "" {
		next, err := key.Parse(keys.To)
		if err != nil {
			return result, fmt.Errorf("the key must be loaded in the type that it has at the source: %w", err)
		}
		to = new(key.AtRank(next.Rank - 1))
	}
	return cursor.Within(key, result, from, to, keys.Nulls)
}

// tryOnTable finds the rows that the table's own constraints and indexes refuse, if TriesRows is set. It does nothing
// if a trigger may change the rows, because a trial could not predict the outcome. A refusal by the table then fails
// the batch.
func (p Pipeline) tryOnTable(ctx context.Context, loaded Converted) (Converted, error) {
	l := p.Layout
	if !p.TriesRows || l.KeysOnly || p.Table.AmendsRows || !p.Table.Has(loaded.Columns) || !p.Table.HasNamed(rows.Names(l.Own)) {
		return loaded, nil
	}
	trial, err := p.Table.Trial(ctx, loaded.Columns, p.Dataset.Constants, append(slices.Clone(l.Indexes), l.Constraint))
	if err != nil {
		return Converted{}, err
	}
	return p.try(ctx, trial, loaded)
}
