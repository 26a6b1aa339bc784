package cursor

import (
	"context"
	"errors"
	"slices"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spill"
)

// filter picks the unseen rows out of a refresh's results, and adds their fingerprints to the ledger.
//
// A row whose key shows that it is new passes at once. The others are candidates. They wait on disk, so that all of
// them can be compared with the stored fingerprints in one sort.
type filter struct {
	ledger  *ledger
	highest *highWater
	scheme  scheme
	// versions compares the rows of an upsert. It is nil for the adding strategies.
	versions *versions
	// mayRepeat says that a result can have the same row twice, as when an API's pages shift, and that the copies can
	// be recognised by their primary key.
	mayRepeat bool
	// skipNulls treats every row with a NULL key as seen. It is set when nothing can tell whether they were.
	skipNulls bool

	candidates rows.Spool
	// Both lists have a fingerprint for each candidate. In toStore, Ref is the key's rank. In toCompare, it is the
	// candidate's number, counting from 0.
	toStore, toCompare spill.List
}

func (f *filter) close() {
	f.candidates.Close()
	f.toStore.Close()
	f.toCompare.Close()
}

// passNew yields the rows of a stream that cannot have been seen, and keeps the candidates for passCandidates.
func (f *filter) passNew(stream rows.Stream, classify classifier) rows.Stream {
	nothingSeen := f.ledger.loaded.Len() == 0
	return stream.Filter(func(buf *pgcopy.Buffer, i int) (bool, error) {
		row := buf.Row(i)
		offset := row.Offset(f.scheme.keyAt)
		key, _ := row.At(offset)
		class := maybeSeen
		if key != nil {
			class = classify(key, buf, buf.Start(i)+offset)
		}
		if class == outOfRange {
			return false, nil
		}
		fingerprint := spill.Record{Ref: f.highest.rankOf(key)}
		fingerprint.Group, fingerprint.Exact = f.scheme.fingerprint(row)
		switch {
		case key == nil && f.skipNulls:
			f.ledger.added.Append(fingerprint)
			return false, nil
		case !f.mayRepeat && (class == neverSeen || nothingSeen):
			f.ledger.added.Append(fingerprint)
			return true, nil
		default:
			return false, f.addCandidate(buf, i, fingerprint)
		}
	})
}

func (f *filter) addCandidate(buf *pgcopy.Buffer, i int, fingerprint spill.Record) error {
	f.toStore.Append(fingerprint)
	if f.scheme.former != nil {
		fingerprint.Group, fingerprint.Exact = f.scheme.former(buf.Row(i))
	}
	fingerprint.Ref = f.candidates.Len()
	f.toCompare.Append(fingerprint)
	return f.candidates.AddRow(buf, i)
}

// passCandidates yields the candidates that are to be loaded. It is run once, when all of them have been read.
func (f *filter) passCandidates(ctx context.Context) rows.Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		defer f.close()
		choose := f.chooseUnseen
		if f.versions != nil {
			choose = f.chooseChanged
		}
		chosen, err := choose(ctx)
		if err != nil {
			return err
		}
		return match.Pick(&f.candidates, chosen)(yield)
	}
}

// chooseUnseen returns the numbers of the candidates that have no fingerprint yet, and adds theirs to the ledger.
func (f *filter) chooseUnseen(ctx context.Context) (*match.Set, error) {
	unseen := &match.Set{}
	if f.candidates.Len() == 0 {
		return unseen, nil
	}
	err := f.compare(ctx, f.mayRepeat, func(g *match.Group) {
		switch {
		case !f.mayRepeat:
			unseen.Add(g.Added...)
		case len(g.Added) > 0 && len(g.Same) == 0:
			unseen.Add(slices.Max(g.Added))
		}
	})
	if err != nil {
		return nil, err
	}
	return unseen, f.remember(unseen.Has)
}

// chooseChanged is chooseUnseen for an upsert, which also wants the rows that have changed.
func (f *filter) chooseChanged(ctx context.Context) (*match.Set, error) {
	v := f.versions
	err := f.compare(ctx, true, func(g *match.Group) { v.judge(ctx, g) })
	if err := errors.Join(err, v.err); err != nil {
		return nil, err
	}
	if f.scheme.former == nil {
		return &v.chosen, f.remember(v.unseen.Has)
	}
	// The columns have changed, so every row gets a new fingerprint.
	if err := v.outdateAll(); err != nil {
		return nil, err
	}
	return &v.chosen, f.remember(func(int64) bool { return true })
}

// compare matches the candidates with the loaded fingerprints, and calls visit for each group. A match.Group identifies
// both by their numbers. Its Same is filled only if withSame is true.
func (f *filter) compare(ctx context.Context, withSame bool, visit func(*match.Group)) error {
	var matcher match.Matcher
	defer matcher.Close()
	loadedErr := f.ledger.eachRechecked(func(number int64, fingerprint spill.Record) {
		fingerprint.Ref = number
		matcher.Old(fingerprint)
	})
	candidatesErr := eachNumbered(&f.toCompare, func(_ int64, fingerprint spill.Record) { matcher.New(fingerprint) })
	if err := errors.Join(loadedErr, candidatesErr); err != nil {
		return err
	}
	return matcher.Match(ctx, withSame, visit)
}

// remember adds to the ledger the fingerprints of the candidates whose numbers are wanted.
func (f *filter) remember(wanted func(number int64) bool) error {
	return eachNumbered(&f.toStore, func(number int64, fingerprint spill.Record) {
		if wanted(number) {
			f.ledger.added.Append(fingerprint)
		}
	})
}
