package plan

import (
	"errors"
	"slices"

	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Request is what is asked of a unit.
type Request struct {
	Kind spec.Kind
	// Ends bound the range of a backfill.
	feed.Ends
	// Named, if set, limits a reconcile or a backfill to these datasets.
	Named []string
}

// Rounds returns the plans of a unit's batches, with one list for each transaction. The datasets to which the request
// does not apply get an ordinary refresh, so that their tables agree with the others.
func Rounds(datasets []*spec.Dataset, request Request) ([][]Plan, error) {
	var plans, refreshes []Plan
	// unsuited is the error to return if the request applies to no dataset. It becomes nil once one is found.
	unsuited := errors.New("the request names none of the datasets")
	for _, d := range datasets {
		refresh, err := For(d, spec.KindRefresh)
		if err != nil {
			return nil, err
		}
		refreshes = append(refreshes, refresh)
		asked, err := forRequest(d, request)
		switch {
		case request.Named != nil && !slices.Contains(request.Named, d.Name):
		case err == nil:
			plans, unsuited = append(plans, asked), nil
			continue
		case unsuited != nil:
			unsuited = err
		}
		if !readsNothingNew(request.Kind) || dependsOnOtherTables(refresh) {
			plans = append(plans, refresh)
		}
	}
	switch {
	case unsuited != nil:
		return nil, unsuited
	case len(datasets) > 1 && readsNothingNew(request.Kind):
		return [][]Plan{refreshes, plans}, nil
	default:
		return [][]Plan{plans}, nil
	}
}

// dependsOnOtherTables reports whether a dataset that has just been refreshed must be refreshed again in a round that
// changes other tables of its group. That is so in three cases:
//   - Its transform rebuilds the whole table, and may read the other tables.
//   - It has for_each, and must lose the children of the parents that are removed.
//   - It has a cursor, and may lose rows to a cascade, which no later refresh would notice.
func dependsOnOtherTables(refresh Plan) bool {
	isMadeAnew := refresh.Dataset.Transform != "" && refresh.ReadsAll && !refresh.Traits.OnlyAdds
	return isMadeAnew || refresh.Parent != "" && !refresh.Traits.OnlyAdds || refresh.HasCursor && !refresh.Traits.Transient
}

// readsNothingNew reports whether a kind of batch leaves out the new rows that a refresh would load. In a group, such a
// batch comes after a refresh from the same snapshot. Otherwise one table could have rows that refer to rows which
// another lacks.
func readsNothingNew(kind spec.Kind) bool {
	return kind == spec.KindDeletes || kind == spec.KindBackfill
}

// Restoring returns the plans of the round that loads the rows which a delete check found missing. lacking names the
// datasets that miss rows. The others get an ordinary refresh, except under "newest-only", where that would delete the
// rows that were just loaded.
func Restoring(datasets []*spec.Dataset, lacking []string) (plans []Plan, err error) {
	for _, d := range datasets {
		kind := spec.KindRefresh
		if slices.Contains(lacking, d.Name) {
			kind = kindRestore
		}
		p, err := For(d, kind)
		if err != nil {
			return nil, err
		}
		if !p.Traits.Transient {
			plans = append(plans, p)
		}
	}
	return plans, nil
}
