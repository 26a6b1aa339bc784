package match

import (
	"context"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spill"
)

// Diff is how a table differs from a result. Rows that are in both are only counted.
type Diff struct {
	// Same is the number of rows that are in both.
	Same int64
	// Added and Became are the result's rows that the table lacks, or has in another version.
	Added, Became Set
	// Removed and Was are the table's rows that the result lacks, or has in another version.
	Removed, Was Set

	unmatched rows.Spool
	ctids     spill.List
}

// CTID is where a row lies in a table.
type CTID struct {
	// Partition is the row's tableoid, or 0 if the table has no partitions.
	Partition uint32
	// Tuple is its ctid: the block number, then 16 bits of offset.
	Tuple uint64
}

// TableRows reads a table for Compare.
type TableRows struct {
	Next rows.Next
	// Split separates a row, as Next read it, into its CTID and the row as the result would have it. It may overwrite
	// the row's count of columns in place.
	Split func(pgcopy.Row) (pgcopy.Row, CTID)
	// Exchange, if set, lets the caller update changed rows during the comparison. Compare calls it when a row of the
	// table and its new version arrive at about the same time. old is the row as Next read it. The caller must replace
	// it with new, and the Diff then counts the row as Same. Exchange may be set only if no two rows of a side share a
	// group.
	Exchange func(old pgcopy.Row, ctid CTID, new pgcopy.Row) error
}

// Compare reads a result and a table side by side. Rows that come in much the
// same order cancel as they pass; the rest wait on disk and are matched at the end.
func Compare(ctx context.Context, result rows.Stream, table TableRows, fingerprint Fingerprint) (*Diff, error) {
	d := &Diff{}
	var matcher Matcher
	defer matcher.Close()
	w := newWindow(table, fingerprint, func(e *entry) {
		matcher.Old(spill.Record{Group: e.group, Exact: e.exact, Ref: d.ctids.Len()})
		d.ctids.Append(spill.Record{Group: uint64(e.ctid.Partition), Exact: e.ctid.Tuple})
	})
	err := result(func(buf *pgcopy.Buffer) error {
		for i := range buf.Len() {
			if err := w.keepAhead(); err != nil {
				return err
			}
			group, exact := fingerprint(buf.Row(i))
			if found := w.cancel(group, exact); found != nil {
				d.Same++
				if found.exact == exact {
					continue
				}
				if err := table.Exchange(found.row, found.ctid, buf.Row(i)); err != nil {
					return err
				}
				continue
			}
			matcher.New(spill.Record{Group: group, Exact: exact, Ref: d.unmatched.Len()})
			if err := d.unmatched.AddRow(buf, i); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = w.drain()
	}
	if err == nil {
		err = matcher.Match(ctx, false, func(g *Group) {
			d.Added.Add(g.Added...)
			d.Became.Add(g.Became...)
			d.Removed.Add(g.Removed...)
			d.Was.Add(g.Was...)
		})
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	d.Same += d.unmatched.Len() - d.Added.Len() - d.Became.Len()
	return d, nil
}

// Rows yields the result's rows that are in any of the sets, in their original order. Each set is the Diff's Added or
// Became.
func (d *Diff) Rows(sets ...*Set) rows.Stream { return Pick(&d.unmatched, sets...) }

// CTIDs calls visit with the CTID of each of the table's rows that is in any of the sets, in the order in which they
// were read. Each set is the Diff's Removed or Was.
func (d *Diff) CTIDs(visit func(CTID) error, sets ...*Set) error {
	if total(sets) == 0 {
		return nil
	}
	n := int64(-1)
	return d.ctids.Each(func(r spill.Record) error {
		if n++; !anyHas(sets, n) {
			return nil
		}
		return visit(CTID{Partition: uint32(r.Group), Tuple: r.Exact})
	})
}

// Spare keeps some of the table's rows from being deleted. It takes the rows that spared lists out of Removed, and
// counts them as Same. It returns the listed rows that are in Was, and leaves those there.
func (d *Diff) Spare(ctx context.Context, spared func(visit func(CTID) error) error) (paired Set, err error) {
	var matcher Matcher
	defer matcher.Close()
	number := int64(-1)
	err = d.ctids.Each(func(r spill.Record) error {
		number++
		if d.Removed.Has(number) || d.Was.Has(number) {
			matcher.Old(spill.Record{Group: r.Exact, Exact: r.Group, Ref: number})
		}
		return nil
	})
	if err != nil {
		return paired, err
	}
	err = spared(func(ctid CTID) error {
		matcher.New(spill.Record{Group: ctid.Tuple, Exact: uint64(ctid.Partition)})
		return nil
	})
	if err != nil {
		return paired, err
	}
	var others, removed Set
	err = matcher.Match(ctx, false, func(g *Group) {
		others.Add(g.Removed...)
		others.Add(g.Was...) // These only share their tuple with a spared row of another partition.
	})
	for number := range d.ctids.Len() {
		switch isSpared := !others.Has(number); {
		case d.Removed.Has(number) && !isSpared:
			removed.Add(number)
		case d.Was.Has(number) && isSpared:
			paired.Add(number)
		}
	}
	d.Same += d.Removed.Len() - removed.Len()
	d.Removed = removed
	return paired, err
}

// Hashes is a sequence of hashes. It calls visit with each one.
type Hashes func(visit func(hash uint64)) error

// Withhold takes rows out of Added and Became: one for each of the hashes, if there is a row with that hash.
func (d *Diff) Withhold(ctx context.Context, hash func(pgcopy.Row) uint64, withheld Hashes) error {
	var added, became Set
	err := d.pick(ctx, []*Set{&d.Added, &d.Became}, hash, withheld, func(number int64, isPicked bool) {
		switch {
		case isPicked:
		case d.Added.Has(number):
			added.Add(number)
		default:
			became.Add(number)
		}
	})
	d.Added, d.Became = added, became
	return err
}

// Unpair moves rows from Became to Added: one for each of the hashes, if there is a row with that hash.
func (d *Diff) Unpair(ctx context.Context, hash func(pgcopy.Row) uint64, unpaired Hashes) error {
	var became Set
	err := d.pick(ctx, []*Set{&d.Became}, hash, unpaired, func(number int64, isPicked bool) {
		if isPicked {
			d.Added.Add(number)
		} else {
			became.Add(number)
		}
	})
	d.Became = became
	return err
}

// pick calls visit with the number of each row in the sets, and says whether the row is picked. Each of the hashes
// picks at most one row that has that hash.
func (d *Diff) pick(ctx context.Context, sets []*Set, hash func(pgcopy.Row) uint64, hashes Hashes, visit func(number int64, isPicked bool)) error {
	var matcher Matcher
	defer matcher.Close()
	if err := hashes(func(hash uint64) { matcher.Old(spill.Record{Group: hash}) }); err != nil {
		return err
	}
	number := int64(-1)
	err := rows.Stream(d.unmatched.Stream).Each(func(row pgcopy.Row) error {
		number++
		if anyHas(sets, number) {
			matcher.New(spill.Record{Group: hash(row), Ref: number})
		}
		return nil
	})
	if err != nil {
		return err
	}
	var others Set
	if err := matcher.Match(ctx, false, func(g *Group) { others.Add(g.Added...) }); err != nil {
		return err
	}
	for number := range d.unmatched.Len() {
		if anyHas(sets, number) {
			visit(number, !others.Has(number))
		}
	}
	return nil
}

// Close frees the space.
func (d *Diff) Close() {
	d.unmatched.Close()
	d.ctids.Close()
}
