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
	// needsCare has them written in ever smaller parts, until the one that fails is found or none does.
	needsCare bool
	// isBlocked has them wait in the backlog.
	isBlocked bool
	gap       *gap
}

// after returns what is to be done once a further try has failed.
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

// mayYieldToCare reports whether an error may be about one row, or only about the order in which collapsed changes were written.
func mayYieldToCare(err error) bool {
	return table.IsDuplicate(err) || table.BreaksReference(err) || table.RefusesRow(err)
}

// isRetryable reports whether an error of the warehouse says nothing about a table, so that another try may not meet it.
func isRetryable(ctx context.Context, conn *pgx.Conn, err error) bool {
	return err != nil && (ctx.Err() != nil || conn.IsClosed() || drivers.IsRetryable(pgstream.Classify(err)))
}
