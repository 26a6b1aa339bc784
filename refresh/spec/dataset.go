// Package spec holds the definitions of datasets and groups that the engine works from. Package config builds them from
// the TOML files, after it has validated those and filled in the defaults. Most fields are named after a key in
// docs/configuration.md: MaxRows is max_rows.
//
// A column has two names. Its source name is the one that the source gives it, such as "OrderID". Its warehouse name is
// what the overrides and snake_case make of that, such as "order_id". [Names] translates between them.
package spec

import (
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/table"
)

// Dataset is the validated definition of a dataset, with every default filled in. It must not be modified.
type Dataset struct {
	Name string
	// Source is the source's name.
	Source string
	drivers.Selection
	// ForEach is nil unless the request is sent for each row of another dataset.
	ForEach  *ForEach
	Strategy Strategy
	// Follow says that the table's changes come from its source's log.
	Follow bool
	Into   TableName
	// Constants are added to each row as columns, in this order. They also limit the rows that the dataset touches:
	// with tenant = "acme", it leaves the rows of other tenants alone.
	Constants []Constant
	Indexes   [][]string
	Adopt     bool
	// Grant are the roles that may read the table and use its schema.
	Grant []string
	// RenamedFrom is an earlier name whose table, cursor and history the dataset takes over.
	RenamedFrom string
	// Fault, if set, is why the dataset cannot be loaded, as when its table is gone from the source. Each batch fails with it at once.
	Fault error

	// InitialCursor is empty for none. It is read as the key's type.
	InitialCursor string
	Lookback      time.Duration
	SettleLag     time.Duration
	// MaxWindow, MaxRows and Restate are zero for none.
	MaxWindow time.Duration
	MaxRows   int64
	Restate   time.Duration
	// Deletes is empty unless delete checks look for the rows that were deleted at the source.
	Deletes DeleteMode

	// Columns are overrides, by the source's name for the column.
	Columns     map[string]Override
	SnakeCase   bool
	OnBadValue  BadValuePolicy
	OnNewColumn NewColumnPolicy
	// OnlyColumns, if set, are the only columns of the source that are loaded.
	OnlyColumns []string
	// MaskKey is the secret under which MaskHash hashes values.
	MaskKey string

	// Transform, Checks, Before and After are SQL for the warehouse, in which
	// {{fetched}} and {{table}} stand for relations.
	Transform     string
	Checks        map[string]string
	Before, After string
	// MaxShrink is the largest share of its rows, from 0 to 1, that a refresh may remove. Nil is no limit.
	MaxShrink *float64

	// Undo is how many of the latest batches can be reverted. With UndoWhileSmall, earlier ones can too, as long as
	// their kept rows take less space than the table.
	Undo           int
	UndoWhileSmall bool
	UndoMaxAge     time.Duration
	// Deliver is nil unless each result is also sent to an HTTP endpoint.
	Deliver *Endpoint
	// Notify is nil unless a request is sent after each commit that changed the dataset's rows.
	Notify *Notification

	// Timeout limits a whole refresh, and IdleTimeout limits how long the source may send nothing. Zero is no limit.
	Timeout, IdleTimeout time.Duration
}

// Strategy is how a refresh applies what it read.
type Strategy string

// The values of strategy.
const (
	Replace     Strategy = "replace"
	AddNewByKey Strategy = "add-new-by-key"
	AddAll      Strategy = "add-all"
	NewestOnly  Strategy = "newest-only"
	Upsert      Strategy = "upsert"
	History     Strategy = "history"
)

// TableName is a warehouse table, spelled exactly as the catalog has it.
type TableName = table.Name

// Constant is a column with the same value in each of a dataset's rows.
type Constant = table.Constant

// Override changes one column. An empty Type or Name leaves that as it is.
type Override struct {
	Type string `toml:"type"`
	Name string `toml:"name"`
	Skip bool   `toml:"skip"`
	Mask Mask   `toml:"mask"`
	// Track, if false, keeps a change of the column from making a new version under History.
	Track *bool `toml:"track"`
	// Optional says that the override is meant for many tables, so it is no error if this dataset lacks the column,
	// unless the dataset has read a column of that name before.
	Optional bool `toml:"-"`
}

// Mask is what a column's values are replaced with. The empty Mask leaves them as they are.
type Mask string

// The values of mask.
const (
	MaskHash Mask = "hash"
	MaskNull Mask = "null"
)

// DeleteMode is what becomes of a row that is gone from the source.
type DeleteMode string

// The values of deletes.mode.
const (
	DeleteRemove DeleteMode = "remove"
	DeleteMark   DeleteMode = "mark"
)

// BadValuePolicy is what becomes of a row with a value that its column cannot hold.
type BadValuePolicy string

// The values of on_bad_value.
const (
	BadValueFail   BadValuePolicy = "fail"
	BadValueReject BadValuePolicy = "reject"
	BadValueMend   BadValuePolicy = "mend"
)

// NewColumnPolicy is what becomes of a column that the table lacks.
type NewColumnPolicy string

// The values of on_new_column.
const (
	NewColumnAdd    NewColumnPolicy = "add"
	NewColumnIgnore NewColumnPolicy = "ignore"
	NewColumnFail   NewColumnPolicy = "fail"
)

// Endpoint is where a dataset's results are delivered.
type Endpoint struct {
	URL            string
	Method         string
	Headers        map[string]string
	RowsPerRequest int
}
