package follow

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/refresh/convert"
	"github.com/rowmill/rowmill/refresh/strategy"
	"github.com/rowmill/rowmill/refresh/table"
)

// tableError is a failure to write the tables of some datasets.
type tableError struct {
	error
	datasets []string
}

func (e tableError) Unwrap() error { return e.error }

func blame(dataset string, err error) error {
	if _, isBlamed := errors.AsType[tableError](err); err == nil || isBlamed {
		return err
	}
	return tableError{err, []string{dataset}}
}

// trouble is what is to be done about a table that did not take its changes.
type trouble struct {
	// needsCare has the changes written in ever smaller parts, until they all succeed or the one that fails is found.
	needsCare bool
	// isBlocked has the changes wait in the backlog, because the table is locked.
	isBlocked bool
	gap       *gap
}

// after returns the trouble updated with the error of another attempt.
func (t trouble) after(err error) trouble {
	known, isGap := asGap(err)
	mismatch, isMismatch := errors.AsType[*strategy.MismatchError](err)
	_, isBadValue := errors.AsType[*convert.BadValueError](err)
	refusal, isRefusal := errors.AsType[*pgconn.PgError](err)
	switch {
	case isGap:
		t.gap = &known
	case isMismatch:
		t.gap = &gap{reason: mismatch.Reason}
	case isBadValue:
		t.gap = &gap{"a change had a bad value", err}
	case drivers.IsRetryable(pgstream.Classify(err)):
		t.isBlocked = true
	case mayYieldToCare(err) && !t.needsCare:
		t.needsCare = true
	case isRefusal:
		t.gap = &gap{"the warehouse refused a change (SQLSTATE " + refusal.Code + ")", err}
	default:
		t.gap = &gap{"a change could not be written", err}
	}
	return t
}

// mayYieldToCare reports whether writing the changes in smaller parts may get past an error. That is so if it may come
// from one row, or only from the order in which the collapsed changes were written.
func mayYieldToCare(err error) bool {
	return table.IsDuplicate(err) || table.BreaksReference(err) || table.RefusesRow(err)
}

// isRetryable reports whether an error of the warehouse says nothing about a table, so that another try may not meet it.
func isRetryable(ctx context.Context, conn *pgx.Conn, err error) bool {
	return err != nil && (ctx.Err() != nil || conn.IsClosed() || drivers.IsRetryable(pgstream.Classify(err)))
}
