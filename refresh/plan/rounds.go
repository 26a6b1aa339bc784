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
	// Ends are those of a backfill.
	feed.Ends
	// Named, if set, are the datasets that a reconcile or a backfill is for.
	Named []string
}

// Rounds returns the plans of a unit's batches, with one list for each commit. The datasets that the request is not for are refreshed, so that their tables agree with the others.
func Rounds(datasets []*spec.Dataset, request Request) ([][]Plan, error) {
	var plans, refreshes []Plan
	// unsuited is why the request is for none of the datasets, until one is found.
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
		if !readsNothingNew(request.Kind) || feelsOthersChange(refresh) {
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

// feelsOthersChange reports whether a dataset that has just been refreshed has more to do when other tables of its group change.
// A transform that makes its whole table anew may read them. A table with a cursor may lose rows to a cascade, which no later refresh would notice.
// Children go with their parent.
func feelsOthersChange(refresh Plan) bool {
	isMadeAnew := refresh.Dataset.Transform != "" && refresh.ReadsAll && !refresh.Traits.OnlyAdds
	return isMadeAnew || refresh.Parent != "" && !refresh.Traits.OnlyAdds || refresh.HasCursor && !refresh.Traits.Transient
}

// readsNothingNew reports whether a kind of batch leaves out the rows that a refresh would load. In a group it follows a
// refresh from the same snapshot, since a table could otherwise have rows that refer to ones which another lacks.
func readsNothingNew(kind spec.Kind) bool {
	return kind == spec.KindDeletes || kind == spec.KindBackfill
}

// Restoring returns the plans of the round that follows a delete check, if that found rows missing from the tables of some datasets.
// The others are refreshed, unless that would empty a table of the rows that it has just been given.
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
