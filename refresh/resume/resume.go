// Package resume works out where a dataset's next batch starts. It loads the dataset's state, looks up its table, and
// decides which of the table's rows belong to the dataset. The answer is a [Standing].
//
// A dataset is in doubt if its definition or its table has changed so that the stored cursor may be wrong. For example,
// a cursor of 500 on the key "id" means nothing once the key is "updated_at". [Continue] then returns the reason, and
// [Standing.Advise] adds the commands that settle it.
//
// A peer is another dataset that has written the same table with the same constants. A restart is a batch that ignores
// the cursor and reads everything, as "rowmill refresh --full" does.
package resume

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/layout"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/table"
)

// Defined reports whether another dataset that has written the same table is still configured anywhere.
type Defined func(ctx context.Context, dataset string) (bool, error)

// Standing is what is known about a dataset and its table before a batch starts.
type Standing struct {
	Plan plan.Plan
	// Stored is the state as the last batch left it, and State the one that this batch goes on from.
	Stored, State ledger.State
	Table         *table.Table
	// Scope is the rows that the batch may update or delete.
	Scope table.Scope
	// Former, if set, is the rows that the dataset loaded under other constants, which the batch replaces too.
	Former *table.Scope
	// Predecessors are the removed datasets whose rows this one takes over when it commits.
	Predecessors []string

	conn    *pgx.Conn
	defined Defined
}

// First returns the Standing of a dataset that has never been loaded. It needs no warehouse, so a preview can use it.
func First(p plan.Plan) Standing {
	return Standing{Plan: p, State: ledger.State{}.Defined(p.Dataset, p.Mode), Table: &table.Table{Name: p.Dataset.Into}}
}

// Load reads a dataset's state and its table's definition. It fails if the dataset may not write that table. Unlike
// Continue, it does not check whether the cursor is in doubt, so it suits a caller that is about to settle any doubt.
// defined may be nil.
func Load(ctx context.Context, conn *pgx.Conn, p plan.Plan, defined Defined) (Standing, error) {
	d := p.Dataset
	stored, err := ledger.LoadState(ctx, conn, d.Name)
	if err != nil {
		return Standing{}, err
	}
	t, err := table.Inspect(ctx, conn, d.Into)
	if err != nil {
		return Standing{}, err
	}
	s := Standing{Plan: p, Stored: stored, State: stored.Defined(d, p.Mode), Table: t, Scope: table.Scope{Constants: d.Constants}, conn: conn, defined: defined}
	return s, layout.MayWrite(d, t)
}

// Last returns the Standing of a dataset in the table that it last wrote, which may not be the one that its config now
// names.
func Last(ctx context.Context, conn *pgx.Conn, p plan.Plan, defined Defined) (Standing, error) {
	stored, err := ledger.LoadState(ctx, conn, p.Dataset.Name)
	if err != nil {
		return Standing{}, err
	}
	t, err := table.ByID(ctx, conn, stored.TableID)
	return Standing{Plan: p, Stored: stored, State: stored, Table: t, Scope: table.Scope{Constants: stored.Constants}, conn: conn, defined: defined}, err
}

// Continue is Load for a batch. It returns a *feed.DoubtError, along with the Standing, if the dataset cannot safely go on.
func Continue(ctx context.Context, conn *pgx.Conn, p plan.Plan, defined Defined) (Standing, error) {
	s, err := Load(ctx, conn, p, defined)
	if err != nil {
		return s, err
	}
	if p.Restarts {
		s.State.Position = feed.Position{}
		if s.Stored.TableID == s.Table.ID && !slices.Equal(s.Stored.Constants, p.Dataset.Constants) {
			s.Former = &table.Scope{Constants: s.Stored.Constants, Dataset: p.Dataset.Name}
		}
	} else {
		state, err := s.trustedState(ctx)
		if err != nil {
			return s, err
		}
		s.State = state.Defined(p.Dataset, p.Mode)
	}
	s.State.Lineage = s.State.Lineage.WithUnfilled(s.Privacy().Revealed(s.State.Privacy))
	if !p.OwnRowsOnly {
		return s, nil
	}
	if s, err = s.WithOwnRows(ctx); err != nil || !p.Restarts {
		return s, err
	}
	return s, s.refuseUnowned(ctx)
}

// Abandoned returns the stored position that a restart discards. It returns the zero Position if the batch is not a
// restart, or if the dataset's mode has changed.
func (s Standing) Abandoned() feed.Position {
	if !s.Plan.Restarts || s.Stored.Mode != s.Plan.Mode {
		return feed.Position{}
	}
	return s.Stored.Position
}

// Comparable returns the stored position if the dataset still has the same mode, key, source and table. Otherwise it
// returns the zero Position.
func (s Standing) Comparable() feed.Position {
	was, d := s.Stored, s.Plan.Dataset
	if was.Mode != s.Plan.Mode || !strings.EqualFold(was.Key, d.Key) || was.Source != d.Source || was.TableID != s.Table.ID {
		return feed.Position{}
	}
	return was.Position
}

// Privacy says which of the source's columns, as they were last read, the dataset hides.
func (s Standing) Privacy() privacy.Policy {
	return privacy.Policy{Dataset: s.Plan.Dataset, Known: s.Stored.Columns, Record: s.Stored.Privacy}
}
