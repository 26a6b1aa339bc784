package resume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
)

func doubt(format string, args ...any) error {
	return &feed.DoubtError{Reason: fmt.Sprintf(format, args...)}
}

// trustedState returns as much of the stored state as still holds, or a *feed.DoubtError
// if the cursor, or the rows in the table, may not be those of the present definition.
func (s Standing) trustedState(ctx context.Context) (ledger.State, error) {
	d, mode, was, t := s.Plan.Dataset, s.Plan.Mode, s.Stored, s.Table
	// If the dataset has loaded no rows yet, its stored TableID is 0, and another dataset may have created the table
	// since.
	sameTable := (was.TableID == t.ID || was.TableID == 0 && was.Target == d.Into.String()) && t.Exists() == (t.ID != 0)
	// A dataset with no rows and no cursor may still have read rows whose key is NULL, and must not read them again.
	readsOn := !was.Begun() && sameTable && was.Mode == mode && was.Key == d.Key
	anew := ledger.State{Sends: was.Sends}
	if sameTable {
		anew = anew.WithTableOf(was)
	}
	switch {
	case readsOn && was.TableID != 0:
		return was, nil
	case readsOn:
		return was, s.doubtAsNewcomer(ctx)
	case !was.Begun() || !s.Plan.HasCursor && !sameTable:
		return anew, s.doubtAsNewcomer(ctx)
	case !slices.Equal(was.Constants, d.Constants) && !s.ignoresTable():
		return was, doubt("its constants changed")
	case !s.Plan.HasCursor && was.Strategy != d.Strategy:
		return was, s.doubtAsNewcomer(ctx)
	case !s.Plan.HasCursor:
		// With no cursor to doubt, an emptied table is loaded as at first.
		emptied, err := s.wasEmptied(ctx)
		if emptied {
			return anew, err
		}
		return was, err
	case was.Doubt != "":
		return was, doubt("%s", was.Doubt)
	case !sameTable && was.Target != d.Into.String():
		return was, doubt("into changed from %s to %s", was.Target, d.Into)
	case !sameTable:
		return was, doubt("its table %s was dropped", t.Name)
	case was.Source != d.Source:
		return was, doubt("its source changed from %q to %q", was.Source, d.Source)
	case was.SourceTable != d.Table && was.SourceTable != "" && d.Table != "":
		return was, doubt("the table it reads changed from %q to %q", was.SourceTable, d.Table)
	case was.Mode != mode && s.Plan.Traits.Mirrors:
		// The table is a copy of the source, so the feed can work out a new position from the table's rows.
		was.Position = feed.Position{}
		return was, nil
	case was.Mode != mode:
		return was, doubt("it was loaded by %s and is now to be loaded by %s", cmp.Or(string(was.Mode), string(was.Strategy)), mode)
	case !strings.EqualFold(was.Key, d.Key) && (s.Plan.Layout.KeyIsCursor || s.Plan.Layout.KeyIsRange):
		return was, doubt("its key changed from %q to %q", was.Key, d.Key)
	case plan.TraitsOf(was.Strategy).Transient && !s.Plan.Traits.Transient:
		return was, doubt("it was %s, so its table lacks the earlier rows", was.Strategy)
	}
	emptied, err := s.wasEmptied(ctx)
	if emptied {
		return was, doubt("none of its rows is left in %s, which was truncated or emptied", t.Name)
	}
	return was, err
}

// ignoresTable reports whether what the dataset does is the same whatever rows its table has.
func (s Standing) ignoresTable() bool { return s.Plan.Traits.OnlyAdds && s.Plan.Traits.ReadsAll }

// wasEmptied reports whether someone other than rowmill has removed all the dataset's rows. Readers of a "newest-only"
// table may delete its rows as they process them, so for such a table only a TRUNCATE counts.
func (s Standing) wasEmptied(ctx context.Context) (bool, error) {
	if !s.Stored.Filled || s.Plan.AcceptsEmptied || s.Plan.Traits.Transient && s.Stored.Storage == s.Table.Storage {
		return false, nil
	}
	own := s.Scope
	if s.Plan.Traits.OnlyAdds {
		var err error
		if own, err = s.OwnRows(ctx); err != nil {
			return false, err
		}
	}
	empty, err := s.Table.IsEmpty(ctx, own)
	return err == nil && empty, err
}

// doubtAsNewcomer checks a table that the dataset has not yet loaded under its present definition. It returns an error
// if a peer cannot share the table, and a *feed.DoubtError if the rows that are already there could cause harm.
func (s Standing) doubtAsNewcomer(ctx context.Context) error {
	d, traits := s.Plan.Dataset, s.Plan.Traits
	defined, removed, err := s.peers(ctx)
	if err != nil {
		return err
	}
	for _, peer := range defined {
		if !plan.TraitsOf(peer.Strategy).OnlyAdds || !traits.OnlyAdds {
			return fmt.Errorf("into: dataset %q also writes %s; datasets can share a table only if they just add rows, or differ in constants", peer.Name, d.Into)
		}
	}
	// Existing rows are harmless to a dataset that has no cursor. They are also harmless to one that mirrors its
	// source, unless it would delete rows that a removed dataset was meant to keep.
	harmless := !s.Plan.HasCursor
	if traits.Mirrors {
		harmless = !slices.ContainsFunc(removed, func(peer ledger.Peer) bool { return !plan.TraitsOf(peer.Strategy).Mirrors })
	}
	if harmless {
		return nil
	}
	filled, err := s.Table.HasRows(ctx, table.Scope{Constants: d.Constants, Except: namesOf(defined)})
	switch {
	case err != nil || !filled:
		return err
	case len(removed) > 0:
		return doubt("the table %s has rows of the removed dataset %q (if it was renamed, set renamed_from = %[2]q)", d.Into, removed[len(removed)-1].Name)
	default:
		return doubt("the table %s already has rows that this dataset did not load", d.Into)
	}
}

// Advise returns the error that stops a dataset in doubt, with the commands that settle it.
func (s Standing) Advise(ctx context.Context, doubt *feed.DoubtError) error {
	d := s.Plan.Dataset
	startOver := "rowmill refresh --full " + spec.ShellWord(d.Name)
	if doubt.StartOver {
		return errors.New(strings.TrimSpace(fmt.Sprintf("stopped in doubt, because %s. To read everything again and make the table match, run:\n  %s\n%s",
			doubt.Reason, startOver, doubt.Otherwise)))
	}
	if !s.Plan.HasCursor {
		return fmt.Errorf("stopped, because %s. If that is no mistake, make its rows match the source with:\n  %s", doubt.Reason, startOver)
	}
	canMove, err := s.canMoveCursor(ctx)
	if err != nil {
		return err
	}
	if !canMove {
		return fmt.Errorf("stopped, because its cursor is in doubt: %s. If that is a mistake, put it right. To read everything again and make the table match, run:\n  %s",
			doubt.Reason, startOver)
	}
	suggestion := "VALUE"
	if text := s.Stored.Position.Text(); text != nil && strings.EqualFold(s.Stored.Key, d.Key) {
		suggestion = *text
	}
	if key, ok := d.Names(s.Stored.Columns).KeyInTable(s.Table); ok && s.Plan.Layout.KeyIsCursor {
		own, err := s.OwnRows(ctx)
		if err != nil {
			return err
		}
		// A key that the warehouse cannot order has no highest value to suggest.
		if highest, err := s.Table.Highest(ctx, own, key); err == nil && highest != "" {
			suggestion = highest
		}
	}
	return fmt.Errorf("stopped, because its cursor is in doubt: %s. If that is a mistake, put it right. To go on with the rows after a value, run:\n"+
		"  rowmill cursor %s --set=%s\nTo read everything again and make the table match, run:\n  %s",
		doubt.Reason, spec.ShellWord(d.Name), spec.ShellWord(suggestion), startOver)
}

// canMoveCursor reports whether "rowmill cursor --set" could be accepted. It is refused while a batch is held,
// and for a dataset of files that has read none, since such a cursor can only be confirmed.
func (s Standing) canMoveCursor(ctx context.Context) (bool, error) {
	if s.Plan.Mode == spec.ModeFiles && s.Stored.Position.Text() == nil {
		return false, nil
	}
	held, err := ledger.HeldBatches(ctx, s.conn, s.Plan.Dataset.Name)
	return len(held) == 0, err
}
