package cursor

import (
	"github.com/rowmill/rowmill/refresh/rows"
)

// rowLimit is the limit that max_rows puts on a query, or 0, and how many rows that query has sent.
type rowLimit struct{ rows, sent int64 }

// count counts the rows of the limited query as they pass.
func (l *rowLimit) count(stream rows.Stream) rows.Stream {
	return stream.Count(&l.sent)
}

// reached reports whether the query may have had more rows than it sent.
func (l *rowLimit) reached() bool { return l.rows > 0 && l.sent >= l.rows }

// backfillRecheckRows is the most unsettled rows that each batch of a backfill may recheck before a top is set. Without
// this limit, a backfill of a million rows with keys in one hour would recheck all its earlier rows in every batch.
func (o *Options) backfillRecheckRows() int64 { return max(o.Limits.RereadRows, 2*o.MaxRows) }

// allowance is how many unseen rows this batch may read, or 0 for no limit.
//
// That is usually max_rows. But if a great many rows have the same key, or NULL, no top can lie among them, and each
// batch of a backfill must recheck them all. The batch may then read as many new rows as it rechecks, which keeps the
// total time proportional to the number of rows.
func (r *reader) allowance(late lateRows) int64 {
	o := r.options
	if o.MaxRows == 0 || o.Traits.Unfiltered || r.repairing {
		return 0
	}
	// The one full recheck after a large load is large too, but does not repeat, and so does not raise the allowance.
	repeats := r.position.Cut && (r.position.Top == nil || !r.position.fullRecheckDue(o.Started))
	rechecked := max(late.probed, r.ledger.loaded.Len())
	if repeats && rechecked > 2*o.backfillRecheckRows() {
		return rechecked
	}
	return o.MaxRows
}
