package spec

// Kind is what a batch sets out to do.
type Kind string

// The kinds of batch.
const (
	// KindRefresh applies the dataset's strategy.
	KindRefresh Kind = "refresh"
	// KindFull reads everything, makes the dataset's rows match, and sets the cursor anew.
	KindFull Kind = "full"
	// KindDeletes removes or marks the rows that are gone from the source.
	KindDeletes Kind = "deletes"
	// KindRepair writes the differences that KindVerify would find.
	KindRepair Kind = "repair"
	// KindReconcile is a repair that runs on a schedule. Unlike a repair that a user asks for, it does not load the
	// rows that were reverted or skipped. It is stored as KindRepair.
	KindReconcile Kind = "reconcile"
	// KindBackfill reads a range of keys or windows again, and makes the table's rows in that range match.
	KindBackfill Kind = "backfill"
	// KindFollow applies up to a minute's changes from a source's log. No job asks for it.
	KindFollow Kind = "follow"
	// KindVerify compares the table with its source. It writes nothing, so no stored batch has this kind.
	KindVerify Kind = "verify"
)

// Mode is how a dataset finds the rows to read, and therefore what its cursor means.
type Mode string

// The modes. Their values are stored.
const (
	// ModeNone has no cursor. Each refresh reads every row.
	ModeNone Mode = ""
	// ModeKey keeps the highest key that was read.
	ModeKey Mode = "key"
	// ModeWindow keeps the end of the last time window.
	ModeWindow Mode = "time window"
	// ModeRestate keeps the time of the last refresh, from which the next one reaches back.
	ModeRestate Mode = "restate"
	// ModeFiles keeps a manifest of the files that were read.
	ModeFiles Mode = "files"
)
