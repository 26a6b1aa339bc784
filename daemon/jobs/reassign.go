package jobs

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
)

// heir is a unit that now has some of a job's datasets, after a change of the config. Its JSON is part of a job's
// arguments.
type heir struct {
	Unit     string   `json:"unit"`
	Datasets []string `json:"datasets"`
}

// tidy deals with a waiting job that must not start as it is. If the job is marked as cancelled, it has River cancel
// it. If its datasets have joined or left a group, or were renamed, it moves the job to their new units. If none of
// them is left, it cancels the job.
func (r *Runner) tidy(ctx context.Context, j *queued) error {
	cancelled := !j.Metadata.CancelledAt.IsZero()
	if j.Running || !cancelled && !j.stale {
		return nil
	}
	p := r.process
	p.waitlist.readLater(j.Args.Unit)
	rows, _ := p.Control.Query(ctx, selectInForce+`where name = any ($1) or renamed_from = any ($1) or name = $3`, j.Args.Datasets, false, j.Args.Unit)
	definitions, err := pgx.CollectRows(rows, pgx.RowToStructByPos[inForce])
	if err != nil {
		return err
	}
	if !cancelled && !isStale(j, byName(definitions)) {
		return nil
	}
	heirs := heirsOf(j, definitions)
	// If all the datasets are still in the job's unit, the job is stale because the unit itself is disabled or removed.
	unchanged := len(heirs) == 1 && heirs[0].Unit == j.Args.Unit && slices.Equal(heirs[0].Datasets, slices.Sorted(slices.Values(j.Args.Datasets)))
	if cancelled || len(heirs) == 0 || unchanged {
		if !cancelled {
			p.Log.Warn("cancelling a job that the config no longer provides for", "dataset", j.Args.Unit, "kind", j.Kind, "job", j.Job)
		}
		_, err := r.river.JobCancel(ctx, j.ID)
		return err
	}
	_, err = p.Control.Exec(ctx, `select rowmill.reassign($1, $2, $3)`, j.ID, heir{j.Args.Unit, j.Args.Datasets}, heirs)
	return err
}

// owner returns the unit that a job like j for this dataset now belongs to, or "" if the dataset should have no such
// job.
func (d inForce) owner(j *queued) string {
	switch {
	case d.Renamed:
		return ""
	case j.Kind == Deliver && d.Sends:
		return d.Name
	case j.Kind == Reconcile && j.Args.Trigger == bySchedule && !d.Reconciles && slices.Contains(j.Args.Datasets, d.Name):
		return ""
	case j.Kind != Deliver && d.Enabled:
		return d.Unit
	default:
		return ""
	}
}

// isStale reports whether a job no longer belongs to its unit as it stands. It needs the definitions of the unit and its members.
func isStale(j *queued, definitions map[string]inForce) bool {
	if _, known := definitions[j.Args.Unit]; !known || j.Kind == Revert {
		// A revert needs no definition, and stays whole wherever its datasets go.
		return false
	}
	hasLeft := func(name string) bool { return definitions[name].owner(j) != j.Args.Unit }
	return hasLeft(j.Args.Unit) || slices.ContainsFunc(j.Args.Datasets, hasLeft)
}

// heirsOf sorts a job's datasets, under their present names, by the units that now have them. The job's own unit comes first.
func heirsOf(j *queued, definitions []inForce) (heirs []heir) {
	byUnit := map[string][]string{}
	for _, d := range definitions {
		asked := slices.Contains(j.Args.Datasets, d.Name) || slices.Contains(j.Args.Datasets, d.RenamedFrom)
		if unit := d.owner(j); asked && unit != "" {
			byUnit[unit] = append(byUnit[unit], d.Name)
		}
	}
	for _, unit := range slices.Sorted(maps.Keys(byUnit)) {
		position := len(heirs)
		if unit == j.Args.Unit {
			position = 0
		}
		heirs = slices.Insert(heirs, position, heir{unit, slices.Sorted(slices.Values(byUnit[unit]))})
	}
	return heirs
}
