package match

import (
	"context"

	"github.com/zeebo/xxh3"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spill"
)

// Differ reports whether two streams have different rows. Their order does not matter.
func Differ(a, b rows.Stream) (bool, error) {
	var sums [2]uint64
	for i, stream := range []rows.Stream{a, b} {
		err := stream.Each(func(row pgcopy.Row) error {
			sums[i] += xxh3.Hash(row)
			return nil
		})
		if err != nil {
			return false, err
		}
	}
	return sums[0] != sums[1], nil
}

// Repeats finds out whether any identity comes twice among some rows. It must be closed.
type Repeats struct {
	Identity Identity
	matcher  Matcher
}

// Add notes a buffer's rows.
func (r *Repeats) Add(buf *pgcopy.Buffer) error {
	for i := range buf.Len() {
		r.matcher.New(spill.Record{Group: r.Identity.Hash(buf.Row(i))})
	}
	return nil
}

// Any reports whether an identity came twice. It may be called once.
func (r *Repeats) Any(ctx context.Context) (repeated bool, err error) {
	err = r.matcher.Match(ctx, false, func(g *Group) { repeated = repeated || len(g.Added) > 1 })
	return repeated, err
}

// Close frees the space.
func (r *Repeats) Close() { r.matcher.Close() }
