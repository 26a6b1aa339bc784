package discover

import "slices"

// A query on a table also returns the rows of its heirs, the tables that inherit from it. These functions make sure
// that no row is loaded twice.

// markHeirsDefined counts a table as read by a dataset whose "table" is one of its ancestors.
func markHeirsDefined(request Request, all []Proposal) {
	definedBy := map[string]string{}
	for _, p := range all {
		if p.DefinedBy != "" && request.Config.Datasets[p.DefinedBy].Table != "" {
			for _, heir := range p.heirs {
				definedBy[heir] = p.DefinedBy
			}
		}
	}
	for i, p := range all {
		if p.DefinedBy == "" {
			all[i].DefinedBy = definedBy[p.Table]
		}
	}
}

// separateHeirs gives a table a query of just its own rows, if any of its heirs is excluded, or another dataset would load it too.
func (plan *Plan) separateHeirs(reads map[string]string) {
	loaded := map[string]bool{}
	for _, p := range plan.Proposals {
		loaded[p.Table] = true
	}
	for _, table := range reads {
		loaded[table] = true
	}
	loaders := map[string]int{}
	for _, p := range plan.all {
		if loaded[p.Table] {
			loaders[p.Table]++
			for _, heir := range p.heirs {
				loaders[heir]++
			}
		}
	}
	for i, p := range plan.Proposals {
		if slices.ContainsFunc(p.heirs, func(heir string) bool { return loaders[heir] > 1 || matchesAny(plan.request.Exclude, heir) }) {
			plan.Proposals[i].Query = p.ownRows
		}
	}
	for _, p := range plan.Proposals {
		for _, heir := range p.heirs {
			loaded[heir] = loaded[heir] || p.Query == ""
		}
	}
	for _, p := range plan.all {
		loaded[p.Table] = loaded[p.Table] || p.DefinedBy != ""
	}
	for i, p := range plan.Proposals {
		plan.Proposals[i].LeftOut = slices.DeleteFunc(slices.Clone(p.heirs), func(heir string) bool { return loaded[heir] })
	}
}
