package refresh_test

import (
	"fmt"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/refresh/cursor"
	"github.com/rowmill/rowmill/refresh/spec"
)

// modelFeed is what a refresh reads.
type modelFeed string

const (
	readsAll      modelFeed = "all rows"
	readsByKey    modelFeed = "by key"
	readsWindows  modelFeed = "windows"
	readsTrailing modelFeed = "restate"
)

const (
	settleLagTicks = 2
	maxWindowTicks = 2 * ticksPerHour
	restateTicks   = 2 * ticksPerHour
	// firstWindowTick is the initial_cursor of windows.
	firstWindowTick = 1
)

// modelSettings is a dataset's definition.
type modelSettings struct {
	strategy spec.Strategy
	feed     modelFeed
	keyType  modelKeyType
	// identified says that the dataset has a primary key.
	identified bool
	// fromTable uses "table" for "query", and placesCursor writes the condition on the key into the query.
	fromTable, placesCursor, paged bool
	maxRows                        int
	limitsWindows                  bool

	// transforms says that there is a transform. It may filter rows, and may drop the key.
	transforms, filters, dropsKey bool
	skipsKey                      bool
	deletes                       spec.DeleteMode
	rejects, delivers             bool
	// ignoresValue says that a change of the column v makes no new version in a history.
	ignoresValue bool
	// tenant says that the dataset shares its table with another, and has its own name as a constant.
	tenant bool
}

var modelShapes = []modelSettings{
	{strategy: spec.Upsert, feed: readsByKey}, {strategy: spec.AddNewByKey, feed: readsByKey}, {strategy: spec.Replace, feed: readsAll},
	{strategy: spec.NewestOnly, feed: readsByKey}, {strategy: spec.Replace, feed: readsTrailing}, {strategy: spec.AddAll, feed: readsAll},
	{strategy: spec.Upsert, feed: readsByKey}, {strategy: spec.AddNewByKey, feed: readsByKey}, {strategy: spec.Upsert, feed: readsAll},
	{strategy: spec.AddNewByKey, feed: readsWindows}, {strategy: spec.Upsert, feed: readsWindows}, {strategy: spec.NewestOnly, feed: readsWindows},
	{strategy: spec.History, feed: readsByKey}, {strategy: spec.History, feed: readsAll}, {strategy: spec.History, feed: readsWindows},
	{strategy: spec.History, feed: readsByKey},
}

func (w *world) drawDatasets(t *rapid.T) {
	draw := drawSettings
	if w.showsTransactions && oneIn(t, 5, "row versions") {
		draw = drawVersionedSettings
	}
	first := draw(t)
	first.tenant = oneIn(t, 3, "tenants")
	w.grouped = first.maxRows == 0 && oneIn(t, 4, "group")
	w.datasets = []*modelDataset{{modelSettings: first, world: w, name: "a"}}
	switch {
	case first.tenant:
		w.datasets = append(w.datasets, &modelDataset{modelSettings: first, world: w, name: "b"})
	case w.grouped:
		second := draw(t)
		second.maxRows = 0
		w.datasets = append(w.datasets, &modelDataset{modelSettings: second, world: w, name: "b"})
	}
	w.lowLimits = oneIn(t, 3, "low limits")
	w.engine.Limits = refresh.Limits{LargeTable: 1}
	if w.lowLimits {
		w.engine.Limits = refresh.Limits{
			Cursor:   cursor.Limits{TimeRows: 4, ProbedRows: 4, RereadRows: 3, TopRows: 2, ChunkSize: 3, SmallChunks: 2, RankMargin: 1},
			ManyRows: 2, LargeTable: 1,
		}
	}
}

// drawVersionedSettings draws settings under which Postgres is read by its row versions, as drawSettings seldom does.
func drawVersionedSettings(t *rapid.T) modelSettings {
	s := drawAmong(t, "shape", []modelSettings{
		{strategy: spec.Replace, feed: readsAll}, {strategy: spec.History, feed: readsAll}, {strategy: spec.History, feed: readsAll, ignoresValue: true},
		{strategy: spec.Upsert, feed: readsByKey, deletes: spec.DeleteRemove}, {strategy: spec.Upsert, feed: readsByKey, deletes: spec.DeleteMark},
	})
	s.keyType, s.identified, s.fromTable, s.rejects = timeKey, true, true, oneIn(t, 4, "reject")
	return s
}

func drawSettings(t *rapid.T) modelSettings {
	flip := func(label string) bool { return rapid.Bool().Draw(t, label) }
	// Rapid favours small numbers, which the remainder evens out.
	s := modelShapes[rapid.IntRange(0, 1000*len(modelShapes)).Draw(t, "shape")%len(modelShapes)]
	s.keyType = timeKey
	s.identified = s.updatesRows() || s.strategy != spec.AddAll && !oneIn(t, 3, "no primary key")
	s.transforms = flip("transform")
	s.filters = s.transforms && flip("filter")
	s.rejects = oneIn(t, 3, "reject")
	s.delivers = flip("deliver")
	if s.strategy == spec.Upsert {
		s.deletes = drawAmong(t, "deletes", []spec.DeleteMode{"", spec.DeleteRemove, spec.DeleteMark})
	}
	if s.strategy == spec.History {
		s.ignoresValue = oneIn(t, 3, "track = false")
		if s.feed != readsAll {
			s.deletes = drawAmong(t, "deletes", []spec.DeleteMode{spec.DeleteRemove, ""})
		}
	}
	switch s.feed {
	case readsByKey:
		s.keyType = drawAmong(t, "key", []modelKeyType{integerKey, timeKey, textKey})
		s.placesCursor = oneIn(t, 4, "place the cursor")
		s.dropsKey = s.transforms && flip("drop the key")
		s.skipsKey = !s.transforms && oneIn(t, 3, "skip the key")
		if s.strategy != spec.NewestOnly {
			s.maxRows = drawAmong(t, "max_rows", []int{0, 0, 1, 3})
		}
	case readsWindows:
		s.placesCursor, s.limitsWindows = true, flip("max_window")
	case readsTrailing:
		s.placesCursor = flip("place the window")
	}
	s.fromTable = s.identified && !s.placesCursor && flip("table")
	s.paged = s.identified && oneIn(t, 3, "paged")
	return s
}

// loadsKey reports whether the table has the key's column.
func (s modelSettings) loadsKey() bool { return !s.dropsKey && !s.skipsKey }

// updatesRows reports whether a row that is read again takes the place of the one with its primary key.
func (s modelSettings) updatesRows() bool {
	return s.strategy == spec.Upsert || s.strategy == spec.History
}

// mirrors reports whether each refresh makes the table match all that it reads.
func (s modelSettings) mirrors() bool {
	return s.strategy == spec.Replace || s.strategy == spec.History && s.feed == readsAll
}

// followsDeletes reports whether the rows that the source no longer has are meant to go.
func (s modelSettings) followsDeletes() bool {
	return s.deletes != "" || s.mirrors() && s.feed == readsAll
}

// hasConstraint reports whether the table has at most one current row of each primary key.
func (s modelSettings) hasConstraint() bool {
	return s.identified && (s.strategy == spec.Replace || s.updatesRows())
}

// countsRows reports whether rows are known only by their number for each key, so that one which leaves can hide one that comes.
func (s modelSettings) countsRows() bool { return s.feed == readsByKey && !s.identified }

func (d *modelDataset) sourceTable() string { return d.name + "_" + string(d.keyType) }

func (d *modelDataset) target() string {
	if d.tenant {
		return "s.tenants"
	}
	return "s." + d.name
}

// loadConfig gives the engine the datasets as they are now defined, and returns the text.
func (w *world) loadConfig() string {
	var lines []string
	for _, d := range w.datasets {
		lines = append(lines, "[dataset."+d.name+"]")
		lines = append(lines, d.readingConfig()...)
		lines = append(lines, d.writingConfig()...)
	}
	text := strings.Join(lines, "\n")
	w.configure(text)
	return text
}

func (d *modelDataset) readingConfig() (lines []string) {
	set := func(when bool, key string, value any) {
		if when {
			lines = append(lines, fmt.Sprintf("%s = %#v", key, value))
		}
	}
	query := "select * from " + d.sourceTable()
	if d.placesCursor {
		query += map[modelFeed]string{
			readsByKey:    " where k > {{cursor_value}}",
			readsWindows:  " where k >= {{window_start}} and k < {{window_end}}",
			readsTrailing: " where k >= {{window_start}}",
		}[d.feed]
	}
	set(d.fromTable, "table", d.sourceTable())
	set(!d.fromTable, "query", query)
	set(!d.fromTable && d.identified, "primary_key", "id")
	set(d.feed == readsByKey || d.feed == readsTrailing, "key", "k")
	set(d.feed == readsTrailing, "restate", (restateTicks * tickLength).String())
	set(d.feed == readsWindows, "settle_lag", (settleLagTicks * tickLength).String())
	set(d.feed == readsWindows, "initial_cursor", timeOfTick(firstWindowTick).Format(time.RFC3339))
	set(d.limitsWindows, "max_window", (maxWindowTicks * tickLength).String())
	set(d.maxRows > 0, "max_rows", d.maxRows)
	set(d.paged, "page_size", 3)
	return lines
}

func (d *modelDataset) writingConfig() (lines []string) {
	set := func(when bool, key string, value any) {
		if when {
			lines = append(lines, fmt.Sprintf("%s = %#v", key, value))
		}
	}
	set(true, "strategy", d.strategy)
	set(true, "into", d.target())
	set(true, "undo", 1000)
	set(d.tenant, "constants.tenant", d.name)
	set(d.transforms, "transform", d.transform())
	set(d.skipsKey, "columns.k.skip", true)
	set(d.deletes != "", "deletes.schedule", "@daily")
	set(d.deletes == spec.DeleteMark, "deletes.mode", d.deletes)
	set(d.ignoresValue, "columns.v.track", false)
	set(d.rejects, "on_bad_value", "reject")
	set(d.rejects, "columns.level.type", "integer")
	set(d.delivers, "deliver.url", d.world.endpoint.url)
	set(d.delivers, "deliver.rows_per_request", 2)
	return lines
}

func (d *modelDataset) transform() string {
	columns, condition := "id, k, v, level", "true"
	if d.dropsKey {
		columns = "id, v, level"
	}
	switch {
	case d.broken != "":
		condition = d.broken
	case d.filters:
		condition = "v % 3 <> 0"
	}
	return "select " + columns + " from {{fetched}} where " + condition
}

// breakOrMend makes a transform fail, either on its first row or before it has run, or puts it right again.
func (w *world) breakOrMend(t *rapid.T) {
	d := w.someDataset(t, func(d *modelDataset) bool { return d.transforms })
	if d.broken != "" {
		d.broken = ""
		w.loadConfig()
		return
	}
	d.broken = drawAmong(t, "fault", []string{"v / (v - v) = 0", "no_such_column"})
	w.loadConfig()
	w.refresh(t)
	if !oneIn(t, 3, "stay broken") {
		d.broken = ""
		w.loadConfig()
	}
}
