package layout

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// PrepareTable fits a shape to the table, and makes the changes that the table needs, in short transactions of their own.
//
// If the table does not exist, PrepareTable creates it empty, unless createInLoad is set. In that case the load creates
// it, which is faster, and other sessions are kept from creating it until scratch is closed.
func PrepareTable(ctx context.Context, in Input, shape Shape, createInLoad bool, scratch *rows.Scratch) (*Layout, error) {
	t := in.Table
	l, changes, err := Fit(ctx, in, shape)
	if err != nil || t.ID != 0 && len(changes) == 0 {
		return l, err
	}

	release, err := t.Reserve(ctx)
	if createInLoad && !t.Exists() {
		scratch.OnClose(release)
	} else {
		defer release()
	}
	if err != nil {
		return nil, err
	}
	// Another session may have created or changed the table before it was reserved.
	if err := MayWrite(in.Dataset, t); err != nil {
		return nil, err
	}
	l, changes, err = Fit(ctx, in, shape)
	if err != nil {
		return nil, err
	}
	if t.Exists() {
		return l, t.Alter(ctx, changes)
	}
	if err := t.CreateSchema(ctx); err != nil || createInLoad {
		return l, err
	}
	err = txn.Commit(ctx, in.Conn, func(pgx.Tx) error {
		created := t.Clone()
		if err := l.create(ctx, created); err != nil {
			return err
		}
		return created.Apply(ctx, l.KeysOfNew(created)...)
	})
	if err != nil {
		return nil, err
	}
	return l, t.Reload(ctx)
}

// MayWrite returns an error if the dataset's "into" is not a table, or is a table that rowmill did not create and may
// not adopt.
func MayWrite(d *spec.Dataset, t *table.Table) error {
	switch {
	case t.Exists() && !t.IsTable():
		return fmt.Errorf("into: %s exists and is not a table; name another", t.Name)
	case t.Exists() && t.ID == 0 && !d.Adopt:
		return fmt.Errorf("into: the table %s exists, and rowmill did not create it; name another, or set adopt = true to write to it", t.Name)
	default:
		return nil
	}
}

// Open runs in the load's transaction. It creates the table if PrepareTable left that to the load. Otherwise it locks
// the table's definition, and checks that the columns are still what the layout expects. It returns the table as it
// then is.
func (l *Layout) Open(ctx context.Context, prepared *table.Table) (*table.Table, error) {
	t := prepared.Clone()
	if !t.Exists() {
		return t, l.create(ctx, t)
	}
	expected := slices.Clone(l.Loaded.To)
	if len(l.Retypes) > 0 {
		// The Retypes have not been made yet, so those columns still have their old types.
		for i, column := range expected {
			have, _ := t.Column(column.Name)
			expected[i] = have.Column
		}
	}
	return t, t.Pin(ctx, expected)
}

func (l *Layout) create(ctx context.Context, t *table.Table) error {
	return t.Create(ctx, slices.Concat(l.Loaded.To, l.Own), l.Constraint)
}

// Summarize says in words what a load would change in the table's definition, given the changes that Fit listed.
func (l *Layout) Summarize(t *table.Table, changes []table.Change) (summaries []string) {
	keys := l.KeysAfterLoad(t)
	if !t.Exists() {
		summaries = []string{"create the table " + t.Name.String()}
		keys = l.KeysOfNew(t)
	}
	for _, change := range slices.Concat(changes, l.Retypes, keys) {
		if !slices.Contains(summaries, change.Summary) {
			summaries = append(summaries, change.Summary)
		}
	}
	return summaries
}
