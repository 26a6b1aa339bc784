package follow

import (
	"context"
	"errors"
	"reflect"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/spec"
)

// roster has an entry for each of the Follower's datasets. It is never changed once made.
type roster struct{ entries []entry }

// entry is a dataset as rowmill.followed has it.
type entry struct {
	dataset *spec.Dataset
	// table is nil until it has been inspected under the dataset's present definition, and while the inspection reports
	// a fault.
	table *drivers.LogTable
	// fault is why the table cannot be followed. member is nil unless it can.
	fault  string
	member *member
}

func (r *roster) members() (members []*member) {
	for _, e := range r.entries {
		if e.member != nil {
			members = append(members, e.member)
		}
	}
	return members
}

// enrol makes rowmill.followed list exactly the Follower's datasets, as they are defined now, and returns their stored
// entries.
func (s *session) enrol(ctx context.Context) (*roster, error) {
	statements := &pgx.Batch{}
	statements.Queue(`select from rowmill.complete_follow_batches(array(select dataset from rowmill.followed where source = $1), '0')`, s.Source)
	statements.Queue(`delete from rowmill.followed where source = $1 and dataset <> all ($2)`, s.Source, s.names())
	r := &roster{make([]entry, len(s.Datasets))}
	for i, d := range s.Datasets {
		r.entries[i].dataset = d
		statements.Queue(`select table_in_log, coalesce(fault, '') from rowmill.enrol($1, $2, $3, $4)`, d.Name, s.Source, shapeDigest(d), upkeepDigest(d)).
			QueryRow(func(row pgx.Row) error { return row.Scan(&r.entries[i].table, &r.entries[i].fault) })
	}
	return r, s.conn.SendBatch(ctx, statements).Close()
}

func (s *session) names() []string {
	names := make([]string, len(s.Datasets))
	for i, d := range s.Datasets {
		names[i] = d.Name
	}
	return names
}

// firstRoster completes the stored roster from the first inspection. It takes only the tables that were not known, so
// that their changes are read from the start. A known table keeps its old columns until the log has been read up to the
// inspection.
func (s *session) firstRoster(ctx context.Context, stored *roster, found drivers.Inspection, statements *pgx.Batch) (*roster, error) {
	next := &roster{make([]entry, len(stored.entries))}
	for i, was := range stored.entries {
		report := found.Tables[i]
		if was.table != nil {
			report = drivers.TableReport{Table: *was.table}
		}
		var err error
		if next.entries[i], err = s.revise(ctx, was, report, statements); err != nil {
			return nil, err
		}
	}
	return next, nil
}

// nextRoster acts on an inspection that the log has been read up to. It returns the same roster if nothing has changed.
func (s *session) nextRoster(ctx context.Context, found drivers.Inspection, statements *pgx.Batch) (*roster, error) {
	next, isChanged := &roster{make([]entry, len(s.roster.entries))}, false
	for i, was := range s.roster.entries {
		next.entries[i] = was
		report := found.Tables[i]
		isSame := report.Fault == nil && was.table != nil && report.Change == "" && reflect.DeepEqual(report.Table, *was.table) ||
			report.Fault != nil && was.table == nil && s.text(report.Fault) == was.fault
		if isSame {
			continue
		}
		var err error
		if next.entries[i], err = s.revise(ctx, was, report, statements); err != nil {
			return nil, err
		}
		isChanged = true
	}
	if !isChanged {
		return s.roster, nil
	}
	return next, nil
}

// revise returns an entry updated by an inspection's report on its table, and queues the statements that store it.
func (s *session) revise(ctx context.Context, was entry, report drivers.TableReport, statements *pgx.Batch) (entry, error) {
	d := was.dataset
	next, fault := entry{dataset: d}, report.Fault
	if fault == nil {
		var state ledger.State
		if policyOf(d, state).HidesAny() {
			var err error
			if state, err = ledger.LoadState(ctx, s.conn, d.Name); err != nil {
				return entry{}, err
			}
		}
		next.table = &report.Table
		next.member, fault = newMember(d, report.Table, state)
	}
	if fault != nil {
		next.fault = s.text(fault)
	}

	switch {
	case next.fault != "" && next.fault != was.fault:
		s.Log.Error("a table cannot be followed", "dataset", d.Name, "error", next.fault)
		QueueGap(statements, d.Name, "it could not be followed for a while")
	case report.Change != "":
		s.queueGap(statements, d.Name, gap{reason: report.Change})
	case next.fault == "" && (was.table == nil || was.fault != ""):
		// Its changes were not read until now.
		QueueGap(statements, d.Name, "it could not be followed for a while")
	}
	if report.Doubt != "" {
		queueCheck(statements, d.Name, report.Doubt)
	}
	if next.fault != was.fault || !reflect.DeepEqual(next.table, was.table) {
		statements.Queue(`update rowmill.followed set table_in_log = $2, fault = nullif($3, ''), is_fault_retryable = $4, revised_at = now() where dataset = $1`,
			d.Name, next.table, next.fault, drivers.IsRetryable(fault))
	}
	return next, nil
}

// gap is why a table falls out of step.
type gap struct {
	// reason is stored with the batch that repairs the table, so it must quote no value. cause, which may be nil, is
	// only logged.
	reason string
	cause  error
}

func (g gap) Error() string { return g.reason }

func asGap(err error) (gap, bool) { return errors.AsType[gap](err) }

func (f *Follower) queueGap(statements *pgx.Batch, dataset string, g gap) {
	log := f.Log.With("dataset", dataset, "reason", g.reason)
	if g.cause != nil {
		log = log.With("error", f.text(g.cause))
	}
	log.Warn("a followed table must be compared with its source")
	QueueGap(statements, dataset, g.reason)
}
