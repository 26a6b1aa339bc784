package feed

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"sync"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgversion"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// defaultLargeTable is the default of Input.LargeTable. It is a string so that a test of the whole program can lower it with the linker's -X.
var defaultLargeTable = "8388608"

// largeRow is a generous guess at a row's size in bytes. A table that is small even with such rows is known to be small
// without asking its source.
const largeRow = 8 << 10

// stampOf asks the source for the stamp of a query's table. The stamp is not trusted, so that everything is read, if
// the table is too small for row versions to pay. The same goes for a dataset with page_size, whose source may not
// allow statements that scan a whole table.
func stampOf(in Input, query drivers.Query) (stamp drivers.Stamp, err error) {
	large, _ := strconv.ParseInt(defaultLargeTable, 10, 64)
	large = cmp.Or(in.LargeTable, large)
	isSmall := in.Filled && (in.Table.Estimate+1)*largeRow < large
	if d := in.Dataset; isSmall || in.Batch == 0 || d.Table == "" || d.PageSize > 0 {
		return stamp, nil
	}
	err = in.Session.versioned(func(ctx context.Context, session drivers.VersionedSession) (err error) {
		stamp, err = session.Stamp(ctx, in.privacy().Restrict(query), large, in.Session.maxSilentScan())
		return err
	})
	return stamp, err
}

// slowScan is how many bytes of a table even a slow source scans in a millisecond.
const slowScan = 20_000

// maxSilentScan is the size of the largest table that the source can scan, sending nothing, within the idle timeout.
func (s *Session) maxSilentScan() int64 {
	if s.idleLimit == 0 {
		return math.MaxInt64
	}
	return s.idleLimit.Milliseconds() * slowScan
}

// versioned runs call on the driver's session. It does nothing if the driver does not support row versions.
func (s *Session) versioned(call func(context.Context, drivers.VersionedSession) error) error {
	if err := s.connect(); err != nil {
		return err
	}
	session, ok := s.session.(drivers.VersionedSession)
	if !ok {
		return nil
	}
	s.closeRows()
	return s.call(func() error { return call(s.ctx, session) })
}

// sideBySide works on the source and on the warehouse at the same time.
func sideBySide(in Input, atSource func(context.Context, drivers.VersionedSession) error, inWarehouse func() error) error {
	var sourceErr error
	var running sync.WaitGroup
	running.Go(func() {
		defer drivers.Recover(&sourceErr)
		sourceErr = in.Session.versioned(atSource)
	})
	err := inWarehouse()
	running.Wait()
	return cmp.Or(err, sourceErr)
}

// sharedKey is a primary key that both the source's table and the dataset's enforce, and whose values are loaded without a cast.
type sharedKey struct {
	// read are its columns as they are read, in the source's order, and stored are the same in the table.
	read, stored []drivers.Column
}

// findSharedKey returns the dataset's sharedKey, and reports false if there is none. shape must have the source's own
// primary key, and not the one in the config.
func findSharedKey(in Input, shape drivers.Shape) (key sharedKey, found bool) {
	d := in.Dataset
	names := d.Names(shape.Columns)
	for _, column := range shape.Columns {
		if !slices.Contains(shape.PrimaryKey, column.Name) {
			continue
		}
		stored, ok := names.InTable(in.Table, names.Warehouse(column.Name))
		if !ok || stored.Type != column.Type || names.Override(column.Name).Type != "" {
			return key, false
		}
		key.read, key.stored = append(key.read, column), append(key.stored, stored.Column)
	}
	index := in.Table.PrimaryKey()
	if in.Table.Versioned {
		index = in.Table.CurrentIndex
	}
	isDatasets := sameNames(rows.Names(d.Identity(shape)), shape.PrimaryKey)
	isTables := sameNames(index.Columns, slices.Concat(table.ConstantNames(d.Constants), rows.Names(key.stored)))
	return key, len(key.read) > 0 && isDatasets && isTables
}

func sameNames(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}

// isMasked reports whether the table has other values for the key than the source has.
func (k sharedKey) isMasked() bool {
	return slices.ContainsFunc(k.read, func(c drivers.Column) bool { return c.Unmasked != "" })
}

// liveRows is the scope of the dataset's current rows, without those that are marked deleted or are past versions.
func liveRows(in Input) table.Scope { return table.Scope{Constants: in.Dataset.Constants}.Live() }

// maxBuckets is the most buckets whose digests fit in a server's default work_mem.
const maxBuckets = 1 << 15

// bucketCount returns how many buckets to hash a number of primary keys into, given how many of them are expected to
// differ.
//
// The source sends a digest of each bucket, and then all the keys of the buckets that differ. Large buckets mean fewer
// digests, and small ones fewer keys. The sum is least when there are about as many of each, but a bucket should have
// some 16 keys to be worth its digest.
func bucketCount(keys, differing int64) int {
	wanted := min(int64(math.Sqrt(float64(keys)*float64(differing))), keys/16)
	return min(max(1<<bits.Len64(uint64(wanted)), 8), maxBuckets)
}

// differingBuckets hashes the primary keys of a query at the source, and of a scope in the table, into count buckets.
// It returns the buckets that differ, with the key's columns named as at the source. The caller must have begun a
// transaction in the warehouse.
func differingBuckets(ctx context.Context, in Input, query drivers.Query, scope table.Scope, key sharedKey, count int) (drivers.Buckets, error) {
	buckets := drivers.Buckets{Count: count, Key: key.read}
	var atSource, inTable []string
	err := sideBySide(in, func(ctx context.Context, session drivers.VersionedSession) (err error) {
		atSource, err = session.DigestKeys(ctx, query, buckets)
		return err
	}, func() (err error) {
		inTable, err = in.Table.DigestKeys(ctx, scope, *buckets.By(key.stored))
		return err
	})
	if err != nil {
		return buckets, err
	}
	return pgversion.Differing(buckets, atSource, inTable)
}

// bucketsToCheck returns the only buckets that a delete check needs to compare, once with the source's column names and
// once with the table's. Both are nil if it must read every primary key.
func bucketsToCheck(ctx context.Context, in Input, query drivers.Query, shape drivers.Shape) (atSource, inTable *drivers.Buckets, err error) {
	key, ok := findSharedKey(in, shape)
	if !ok || key.isMasked() || in.Dataset.Transform != "" {
		return nil, nil, nil
	}
	stamp, err := stampOf(in, query)
	if err != nil || !stamp.IsTrusted() {
		return nil, nil, err
	}
	err = txn.Discard(ctx, in.Conn, func() error {
		// Nothing tells how many keys are gone. This guess gives about 64 keys to a bucket.
		count := bucketCount(in.Table.Estimate, in.Table.Estimate/4096+1)
		buckets, err := differingBuckets(ctx, in, query, liveRows(in), key, count)
		atSource, inTable = &buckets, buckets.By(key.stored)
		return err
	})
	return atSource, inTable, err
}
