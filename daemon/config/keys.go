package config

import (
	"reflect"
	"strings"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/spec"
)

// The types in this file are the config's keys. The decoder and the JSON Schema both read their tags:
//
//	toml      the key
//	doc       its meaning
//	required  it must be set
//	enum      its values
//	min       the least integer; a duration with "1" must not be zero
//	text      "sql" is not expanded; "template" is expanded so that a variable's value stays text

type fileKeys struct {
	Source   map[string]sourceKeys  `toml:"source" doc:"The systems to read from, by name."`
	Dataset  map[string]datasetKeys `toml:"dataset" doc:"The tables to keep in step, by name."`
	Group    map[string]groupKeys   `toml:"group" doc:"Sets of datasets that are refreshed together and commit in one transaction, by name."`
	Defaults datasetKeys            `toml:"defaults" doc:"Keys for each dataset of this file that does not set them."`
}

type sourceKeys struct {
	URL                string            `toml:"url" doc:"Where the source is. Its scheme picks the driver."`
	Driver             string            `toml:"driver" doc:"A driver or preset, in place of the one that the URL picks."`
	Password           string            `toml:"password" doc:"The password, apart from the URL so that it needs no escaping."`
	MaxConnections     int               `toml:"max_connections" min:"1" doc:"The most refreshes that read the source at once."`
	MaxIdleConnections int               `toml:"max_idle_connections" doc:"The most connections kept open between refreshes."`
	ConnectionLifetime time.Duration     `toml:"connection_lifetime" doc:"The age at which a connection is no longer reused."`
	ConnectionIdleTime time.Duration     `toml:"connection_idle_time" doc:"How long an unused connection is kept."`
	Publication        string            `toml:"publication" doc:"For follow on Postgres: an administrator's publication, in place of one that rowmill makes."`
	UnboundedLog       bool              `toml:"unbounded_log" doc:"For follow on Postgres: make a replication slot even if max_slot_wal_keep_size does not bound it."`
	SSH                *SSH              `toml:"ssh" doc:"A bastion through which to reach the source."`
	Auth               drivers.Auth      `toml:"auth" doc:"How an HTTP source logs in. Snowflake also takes bearer or oauth2, and BigQuery and HANA take bearer."`
	Headers            map[string]string `toml:"headers" doc:"Headers for every HTTP request."`
	RateLimit          rate              `toml:"rate_limit" doc:"The most HTTP requests, such as 10/s, 600/m or 100/10s."`
}

var builtInSource = sourceKeys{MaxConnections: 4}

type datasetKeys struct {
	Source    string             `toml:"source" doc:"The source to read."`
	Sources   []string           `toml:"sources" min:"1" doc:"Names or patterns such as tenant_*: makes a dataset for each matching source."`
	Query     string             `toml:"query" text:"sql" doc:"The query, in the source's own language."`
	QueryFile string             `toml:"query_file" doc:"A file that holds the query, relative to this one."`
	Table     string             `toml:"table" doc:"A table, view or collection to read whole."`
	Tables    []string           `toml:"tables" min:"1" doc:"Names or patterns such as public.*: makes a dataset for each of these tables."`
	Exclude   []string           `toml:"exclude" doc:"Names or patterns of tables that the patterns in tables do not match."`
	Overrides overrideTables     `toml:"overrides" doc:"Other keys for single tables of the list, by the table's name."`
	Request   *requestKeys       `toml:"request" doc:"The HTTP request to send."`
	Files     string             `toml:"files" doc:"The files to read, as a pattern such as prices/**/*.csv."`
	Format    fileformat.Options `toml:"format" doc:"How the files or the replies are written, where that cannot be found out."`
	Records   string             `toml:"records" doc:"A jq program that yields the records of a reply."`
	Paging    drivers.Paging     `toml:"paging" doc:"How an HTTP API leads from one page to the next."`
	ForEach   *forEachKeys       `toml:"for_each" doc:"Send the request for each row of another dataset's table."`
	Params    map[string]param   `toml:"params" doc:"Values for the query's param actions."`

	Strategy   spec.Strategy     `toml:"strategy" doc:"How a refresh applies what it read."`
	Key        string            `toml:"key" doc:"The column whose values only go up."`
	PrimaryKey columnList        `toml:"primary_key" doc:"The column or columns that identify a row."`
	Into       string            `toml:"into" doc:"The warehouse table, as schema.table. The default is SOURCE.NAME."`
	Constants  map[string]scalar `toml:"constants" doc:"Columns with one value in all of the dataset's rows."`
	Restate    time.Duration     `toml:"restate" min:"1" doc:"With replace and a time key: replace only this trailing stretch."`
	Deletes    *deletesKeys      `toml:"deletes" doc:"With upsert or history: follow rows that are deleted at the source."`
	Grant      []string          `toml:"grant" doc:"Roles that may read the table and use its schema."`

	Follow bool `toml:"follow" doc:"Take the table's changes from the source's log, as they commit."`

	Group    string `toml:"group" doc:"The group with which the dataset is refreshed and commits."`
	Schedule string `toml:"schedule" doc:"Five-field cron, @daily and its kin, or @every 30s. Without it, only when asked."`
	Timezone string `toml:"timezone" doc:"The time zone of the schedules."`
	Start    string `toml:"start" enum:"now,scheduled" doc:"When a new scheduled dataset first loads."`

	Reconcile  string        `toml:"reconcile" doc:"When to compare the whole table with its source and repair it. An empty string is never."`
	StaleAfter time.Duration `toml:"stale_after" min:"1" doc:"The dataset is late when its last success is older than this."`

	InitialCursor scalar             `toml:"initial_cursor" doc:"The value before the first row wanted; for windows, the inclusive start."`
	CursorType    drivers.CursorType `toml:"cursor_type" enum:"integer,timestamp,date,epoch-seconds,epoch-millis,text" doc:"The key's type, where the source does not tell."`
	CursorFormat  string             `toml:"cursor_format" doc:"How to spell a time for an API."`
	Lookback      time.Duration      `toml:"lookback" doc:"How late a row may commit and still be found."`
	SettleLag     time.Duration      `toml:"settle_lag" doc:"How long before now a time window ends. With files, how long one must be unchanged before it is read, which is 2s by default."`
	MaxWindow     time.Duration      `toml:"max_window" min:"1" doc:"The longest time window."`
	PageSize      int                `toml:"page_size" min:"1" doc:"The most rows to ask for in one query."`
	PageBy        columnList         `toml:"page_by" doc:"Unique columns to page by, or the word offset."`
	MaxRows       int64              `toml:"max_rows" min:"1" doc:"Commit a batch after about this many rows, and go on."`

	Columns     map[string]spec.Override `toml:"columns" doc:"Changes to single columns, by the source's name for them."`
	OnlyColumns []string                 `toml:"only_columns" min:"1" doc:"The only columns of the source that are loaded."`
	MaskKey     string                   `toml:"mask_key" doc:"The secret, of at least 16 bytes, under which masked columns are hashed."`
	ColumnNames string                   `toml:"column_names" enum:"keep,snake_case" doc:"How to name the columns."`
	Indexes     [][]string               `toml:"indexes" doc:"Indexes on the table, each a list of columns."`
	OnBadValue  spec.BadValuePolicy      `toml:"on_bad_value" enum:"fail,reject,mend" doc:"What becomes of a value that its column cannot hold."`
	OnNewColumn spec.NewColumnPolicy     `toml:"on_new_column" enum:"add,ignore,fail" doc:"What becomes of a column that the table lacks."`

	Transform string            `toml:"transform" text:"sql" doc:"A select over {{fetched}}, whose result is what is loaded."`
	Checks    map[string]string `toml:"checks" text:"sql" doc:"Selects over {{table}} or {{fetched}}. A row from one stops the commit."`
	MaxShrink *share            `toml:"max_shrink" doc:"The largest share of the table that a refresh may remove, such as 50%."`
	Before    string            `toml:"before" text:"sql" doc:"SQL to run in the refresh's transaction before it writes."`
	After     string            `toml:"after" text:"sql" doc:"SQL to run in the refresh's transaction after it writes."`
	Deliver   *deliverKeys      `toml:"deliver" doc:"An HTTP endpoint that gets each refresh's result as JSON."`
	Notify    *notifyKeys       `toml:"notify" doc:"An HTTP endpoint that is told of each commit that changed rows."`

	Undo        int           `toml:"undo" doc:"How many of the latest batches keep the rows that they displaced. If it is not set, earlier ones do too while their rows take less room than the table."`
	UndoMaxAge  time.Duration `toml:"undo_max_age" min:"1" doc:"How long displaced rows are kept at most."`
	Timeout     time.Duration `toml:"timeout" doc:"The longest that a refresh may take."`
	IdleTimeout time.Duration `toml:"idle_timeout" doc:"The longest that the source may send nothing."`
	Retries     int           `toml:"retries" doc:"Further attempts after a retryable fault."`
	Adopt       bool          `toml:"adopt" doc:"Write to a table that rowmill did not create."`
	RenamedFrom string        `toml:"renamed_from" doc:"An earlier name, whose table, cursor and history carry over."`
	Enabled     bool          `toml:"enabled" doc:"Whether the dataset is refreshed."`
	Description string        `toml:"description" doc:"A note for people."`
	Tags        []string      `toml:"tags" doc:"Labels by which commands can pick datasets."`
}

var builtInDefaults = datasetKeys{
	Timezone: "UTC", Start: "now", Lookback: time.Hour, SettleLag: 5 * time.Minute,
	ColumnNames: "keep", OnBadValue: spec.BadValueFail, OnNewColumn: spec.NewColumnAdd,
	Undo: 3, UndoMaxAge: 7 * 24 * time.Hour, IdleTimeout: time.Hour, Retries: 5, Enabled: true,
}

type groupKeys struct {
	Schedule string            `toml:"schedule" doc:"Five-field cron, @daily and its kin, or @every 30s. Without it, only when asked."`
	Timezone string            `toml:"timezone" doc:"The time zone of the schedule."`
	Checks   map[string]string `toml:"checks" text:"sql" doc:"Selects that run once all members are written. A row from one stops the commit."`
	Before   string            `toml:"before" text:"sql" doc:"SQL to run in the group's transaction before any member writes."`
	After    string            `toml:"after" text:"sql" doc:"SQL to run in the group's transaction after all members have written."`
	Notify   *notifyKeys       `toml:"notify" doc:"An HTTP endpoint that is told of each commit that changed a member's rows."`

	StaleAfter time.Duration `toml:"stale_after" min:"1" doc:"The stale_after of each member that has none of its own."`
}

var builtInGroup = groupKeys{Timezone: "UTC"}

type requestKeys struct {
	Method  string            `toml:"method" doc:"GET, or POST when there is a body."`
	Path    string            `toml:"path" text:"template" doc:"What follows the source's URL."`
	Query   map[string]string `toml:"query" text:"template" doc:"Query parameters."`
	Headers map[string]string `toml:"headers" text:"template" doc:"Headers for this request."`
	Body    jsonBody          `toml:"body" doc:"A table to send as JSON, or JSON text."`
}

type deletesKeys struct {
	Schedule string          `toml:"schedule" doc:"When to compare primary keys with the source. None: only when asked."`
	Mode     spec.DeleteMode `toml:"mode" enum:"remove,mark" doc:"What becomes of a row that is gone. The default is remove."`
}

type notifyKeys struct {
	URL     string            `toml:"url" required:"true" doc:"Where to send the request."`
	Headers map[string]string `toml:"headers" doc:"Headers for the request."`
	Body    fixedJSON         `toml:"body" doc:"A table or JSON text to send in place of the batches' figures."`
}

type deliverKeys struct {
	URL            string            `toml:"url" required:"true" doc:"Where to send the rows."`
	Method         string            `toml:"method" enum:"POST,PUT,PATCH" doc:"The default is POST."`
	Headers        map[string]string `toml:"headers" doc:"Headers for each request."`
	RowsPerRequest int               `toml:"rows_per_request" min:"1" doc:"The most rows in one request. The default is 1000."`
}

// choicesOf returns the values that a key may have, or nil if it takes any string.
func choicesOf(t reflect.Type, tag reflect.StructTag) []string {
	switch {
	case t == reflect.TypeFor[spec.Strategy]():
		return plan.Strategies()
	case t == reflect.TypeFor[spec.Mask]():
		return []string{string(spec.MaskHash), string(spec.MaskNull)}
	case tag.Get("enum") != "":
		return strings.Split(tag.Get("enum"), ",")
	default:
		return nil
	}
}
