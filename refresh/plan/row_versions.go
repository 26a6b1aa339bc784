package plan

import (
	"maps"
	"slices"

	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/usersql"
)

// byRowVersions lets a batch that makes the table a copy read only the rows that have changed, unless something needs to see them all.
// A batch that a user has asked for in order to compare values reads everything, and only notes the row versions for the next one.
func (p Plan) byRowVersions(whole feed.Whole, kind spec.Kind) Plan {
	d := p.Dataset
	needsAll := d.Transform != "" || d.Deliver != nil || usersql.ReadsFetched(slices.Collect(maps.Values(d.Checks))...)
	if d.Table != "" && !needsAll && kind != spec.KindVerify {
		p.Feed = feed.RowVersions{Whole: whole, ReadsAll: kind != spec.KindRefresh && kind != spec.KindReconcile}
	}
	return p
}
