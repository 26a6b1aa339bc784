package spec

// Group is the validated definition of a [group.NAME] table in the config. Its datasets are refreshed by one job, and
// commit in one transaction.
type Group struct {
	Name string
	// Checks, Before and After are SQL for the warehouse. They name their tables themselves, and have no variables.
	Checks        map[string]string
	Before, After string
	// Notify is nil unless a request is sent after each commit that changed a member's rows.
	Notify *Notification
}

// Notification is the request that announces a commit.
type Notification struct {
	URL     string
	Headers map[string]string
	// Body is JSON to send in place of the batches' figures, or empty.
	Body string
}
