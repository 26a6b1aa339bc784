package ledger

import "time"

// UnsettledFiles are the files that a dataset leaves unread because they keep changing.
type UnsettledFiles struct {
	// Since has the time at which each file was first left unread, for up to mostUnsettled files.
	Since map[string]time.Time `json:"since,omitempty"`
	// Overdue is the name of one file that has been left unread for too long, or is empty.
	Overdue string `json:"overdue,omitempty"`
}

const (
	mostUnsettled = 100
	// unsettledGrace is how long an upload may take, beyond settle_lag, before the table counts as lacking its rows.
	unsettledGrace = 15 * time.Minute
)

// Then returns the unsettled files after a batch that left the named files unread.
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
