package drivers

import "context"

// VersionedSession is a Session that can tell which of a table's rows were written since an earlier session, and can sum up
// their keys, without sending the rows. Each method takes a Query of a table. All but Stamp may be used only if Stamp trusts that table.
type VersionedSession interface {
	// Stamp describes the table in the session's snapshot, which stays the same from then on.
	// A table whose size in bytes is not between minSize and maxSize is not looked at, and gets the zero Stamp.
	Stamp(ctx context.Context, q Query, minSize, maxSize int64) (Stamp, error)
	// CountRows counts the table's rows, and those of them that are in the query's Subset.
	CountRows(context.Context, Query) (all, inSubset int64, err error)
	// DigestKeys returns a digest for each bucket that has rows of the query's Subset, as package pgversion defines it.
	DigestKeys(context.Context, Query, Buckets) ([]string, error)
}

// Stamp describes a table at one moment, such that the rows which are written afterwards can be found. It is stored as JSON.
type Stamp struct {
	// Signature changes whenever the table's values might have changed without a write of their rows, as when a column
	// is renamed or the server is restored. It is empty if the table's row versions cannot be trusted.
	Signature string `json:"signature"`
	// Horizon is the oldest transaction that was still open, and Next is above all that had ended.
	Horizon int64 `json:"horizon"`
	Next    int64 `json:"next"`
}

// maxTransactions keeps well within the 2^31 transactions that a row version, which has 32 bits, can put in order.
const maxTransactions = 1 << 30

// IsTrusted reports whether the table's row versions can be relied on.
func (s Stamp) IsTrusted() bool { return s.Signature != "" }

// Continues reports whether each row that has been added or changed since an earlier Stamp was written at or after the Horizon of that.
func (s Stamp) Continues(earlier Stamp) bool {
	return s.IsTrusted() && s.Signature == earlier.Signature && s.Next >= earlier.Next && s.Next-earlier.Horizon < maxTransactions
}

// Subset is those of a table's rows that meet all that it sets. The zero Subset is every row.
type Subset struct {
	// WrittenSince keeps the rows that may have been written at or after a Stamp's Horizon, and WrittenBefore keeps the others.
	WrittenSince, WrittenBefore int64
	// Buckets keeps the rows of the chosen buckets.
	Buckets *Buckets
}

// Buckets divides a table's rows by a hash of their primary key.
type Buckets struct {
	Key []Column
	// Count is a power of two, and at least 8.
	Count int
	// Chosen has a bit for each bucket, starting with the lowest bit of its first byte.
	Chosen []byte
}

// By returns the same buckets for a table whose key has other names.
func (b Buckets) By(key []Column) *Buckets {
	b.Key = key
	return &b
}
