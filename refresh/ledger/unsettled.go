package ledger

import "time"

// UnsettledFiles are the files that a dataset leaves unread because they keep changing.
type UnsettledFiles struct {
	// Since has the time at which each was first left, for up to mostUnsettled of them.
	Since map[string]time.Time `json:"since,omitempty"`
	// Overdue names one that has been left for too long, if there is any.
	Overdue string `json:"overdue,omitempty"`
}

const (
	mostUnsettled = 100
	// unsettledGrace is how long an upload may take, beyond settle_lag, before the table counts as lacking its rows.
	unsettledGrace = 15 * time.Minute
)

// Then returns the files once a batch has left those with these names.
func (u UnsettledFiles) Then(names []string, now time.Time, settleLag time.Duration) UnsettledFiles {
	if len(names) == 0 {
		return UnsettledFiles{}
	}
	next := UnsettledFiles{Since: map[string]time.Time{}}
	for _, name := range names {
		if since, wasLeft := u.Since[name]; wasLeft {
			next.Since[name] = since
			if now.Sub(since) > settleLag+unsettledGrace {
				next.Overdue = name
			}
		}
	}
	for _, name := range names {
		if _, wasLeft := u.Since[name]; !wasLeft && len(next.Since) < mostUnsettled {
			next.Since[name] = now
		}
	}
	return next
}
