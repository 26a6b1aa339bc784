package plan

import (
	"maps"
	"slices"

	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/usersql"
)

// byRowVersions lets a batch that makes its table a copy of a source's table read only the rows that have changed. It
// does not if a transform, a delivery or a check needs to see every row.
//
// A full refresh or a repair is meant to compare values, so it still reads everything. It only notes the row versions
// for the next batch.
func (p Plan) byRowVersions(whole feed.Whole, kind spec.Kind) Plan {
	d := p.Dataset
	needsAll := d.Transform != "" || d.Deliver != nil || usersql.ReadsFetched(slices.Collect(maps.Values(d.Checks))...)
	if d.Table != "" && !needsAll && kind != spec.KindVerify {
		p.Feed = feed.RowVersions{Whole: whole, ReadsAll: kind != spec.KindRefresh && kind != spec.KindReconcile}
	}
	return p
}
