package sqlsource

import (
	"context"

	"github.com/rowmill/rowmill/drivers"
)

// VersionedConn is a Conn that does the work of a drivers.VersionedSession. Each method is given the table's quoted name.
type VersionedConn interface {
	Stamp(ctx context.Context, table string, minSize, maxSize int64) (drivers.Stamp, error)
	CountRows(ctx context.Context, table string, subset drivers.Subset) (all, inSubset int64, err error)
	DigestKeys(ctx context.Context, table string, subset drivers.Subset, buckets drivers.Buckets) ([]string, error)
	// QueryPacked does the work of Query for the statement of a query that is Packed.
	QueryPacked(ctx context.Context, statement Statement, subset drivers.Subset) (drivers.Rows, error)
}

// Stamp implements drivers.VersionedSession. It trusts no table of an engine that has no row versions.
func (s *session) Stamp(ctx context.Context, q drivers.Query, minSize, maxSize int64) (drivers.Stamp, error) {
	conn, isVersioned := s.conn.(VersionedConn)
	if !isVersioned {
		return drivers.Stamp{}, nil
	}
	// Planning describes the table, and so locks it.
	if _, err := s.plan(ctx, q); err != nil {
		return drivers.Stamp{}, s.fault(ctx, err)
	}
	stamp, err := conn.Stamp(ctx, s.quotedTable(q), minSize, maxSize)
	return stamp, s.fault(ctx, err)
}

// CountRows implements drivers.VersionedSession.
func (s *session) CountRows(ctx context.Context, q drivers.Query) (all, inSubset int64, err error) {
	all, inSubset, err = s.conn.(VersionedConn).CountRows(ctx, s.quotedTable(q), q.Subset)
	return all, inSubset, s.fault(ctx, err)
}

// DigestKeys implements drivers.VersionedSession.
func (s *session) DigestKeys(ctx context.Context, q drivers.Query, buckets drivers.Buckets) ([]string, error) {
	digests, err := s.conn.(VersionedConn).DigestKeys(ctx, s.quotedTable(q), q.Subset, buckets)
	return digests, s.fault(ctx, err)
}

// quotedTable is for a table that has been described, and whose name is therefore valid.
func (s *session) quotedTable(q drivers.Query) string {
	name, _ := s.dialect.parseTable(q.Table)
	return name.Quoted(s.dialect.Quote)
}

// inSubset is the condition that a row is in a subset, or "" if every row is.
func (w *draft) inSubset(subset drivers.Subset) string {
	if subset == (drivers.Subset{}) {
		return ""
	}
	return w.Subset(subset)
}
