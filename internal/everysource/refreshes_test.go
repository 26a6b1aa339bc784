package everysource

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

// event is a row. Its key rises with its day.
type event struct {
	id, day int
	note    string
}

const noDay = -1

var dayZero = time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -10)

func (e event) at(fraction time.Duration) time.Time {
	return dayZero.AddDate(0, 0, e.day).Add(fraction)
}

// changes precede each refresh. The second has a tied key, a late one, another NULL, a new one and an update.
var changes = [3][]event{
	{{1, 0, "a"}, {2, 1, "a"}, {3, 2, "a"}, {4, noDay, "a"}},
	{{5, 2, "a"}, {6, 1, "a"}, {7, noDay, "a"}, {8, 3, "a"}, {1, 4, "b"}},
	{},
}

// source is a running source with an empty table of events.
type source struct {
	// settings are the source's keys, and cursorKeys those of each dataset with a key or windows.
	settings, cursorKeys keys
	// all, since and window select every row, those after {{cursor_value}}, and those of a window. The last may be nil.
	all, since, window keys
	// id, note and key name the columns, if they are not id, note and changed.
	id, note, key string
	// put adds a row, in place of any with its id.
	put func(event)
	// drawsKeys says that the source gives each row a key as it is written, so that none is NULL.
	drawsKeys bool
	// cursor is part of the last cursor.
	cursor string
}

// dataset has its table's rows after each refresh, as their ids and notes.
type dataset struct {
	selection keys
	strategy  string
	want      [3]string
}

func (s source) datasets() map[string]dataset {
	const first, second = "1a 2a 3a 4a", "1b 2a 3a 4a 5a 6a 7a 8a"
	byCursor := [3]string{"1a 2a 3a", "1a 1b 2a 3a 5a 6a 8a", "1a 1b 2a 3a 5a 6a 8a"}
	versions := [3]string{first, "1a " + second, "1a " + second}
	if s.drawsKeys {
		byCursor = versions
	}
	key := keys{"key": s.key, "primary_key": s.id, "lookback": "5d"}
	datasets := map[string]dataset{
		"replaced":  {merge(s.all, keys{"primary_key": s.id}), "replace", [3]string{first, second, second}},
		"upserted":  {merge(s.all, key), "upsert", [3]string{first, second, second}},
		"versions":  {merge(s.all, key), "add-new-by-key", versions},
		"newest":    {merge(s.all, key), "newest-only", [3]string{first, "1b 5a 6a 7a 8a", ""}},
		"snapshots": {s.all, "add-all", [3]string{first, first + " " + second, first + " " + second + " " + second}},
		"by_cursor": {merge(s.since, key), "add-new-by-key", byCursor},
	}
	if s.window != nil {
		// A window is not rechecked, so it misses the late row.
		twoDays := keys{"initial_cursor": dayZero.Format(time.DateOnly), "max_window": "2d"}
		datasets["by_window"] = dataset{merge(s.window, twoDays), "add-new-by-key", [3]string{"1a 2a", "1a 2a 3a 5a 8a", "1a 1b 2a 3a 5a 8a"}}
	}
	return datasets
}

func merge(tables ...keys) keys {
	merged := keys{}
	for _, table := range tables {
		maps.Copy(merged, table)
	}
	return merged
}

func TestEverySource(t *testing.T) {
	testserver.SkipIfShort(t)
	binary := build(t)
	t.Run("On Spark", func(t *testing.T) {
		t.Parallel()
		refreshEach(t, binary, onSpark(t))
	})
	t.Run("MongoDB, binary _id", func(t *testing.T) {
		t.Parallel()
		mixBinaryIDsWithStrings(t, binary)
	})
	refreshEach(t, binary, sources)
}

func refreshEach(t *testing.T, binary string, sources map[string]func(*testing.T) source) {
	for name, start := range sources {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			s.id, s.note, s.key = cmp.Or(s.id, "id"), cmp.Or(s.note, "note"), cmp.Or(s.key, "changed")
			s.refresh(t, binary)
		})
	}
}

func (s source) refresh(t *testing.T, binary string) {
	datasets, definitions := s.datasets(), keys{}
	for name, d := range datasets {
		definition := merge(d.selection, keys{"source": "origin", "strategy": d.strategy, "into": "public." + name})
		if definition["key"] != nil || definition["max_window"] != nil {
			maps.Copy(definition, s.cursorKeys)
		}
		definitions[name] = definition
	}
	warehouse := testwarehouse.New(t)
	rowmill := configure(t, binary, warehouse, keys{"source": keys{"origin": s.settings}, "dataset": definitions})
	for i, events := range changes {
		for _, e := range events {
			s.put(e)
		}
		rowmill("refresh", "--all", "--retries=0")
		for name, d := range datasets {
			got, want := warehouse.Rows(fmt.Sprintf("select concat(%s, %s) from %s", s.id, s.note, name)), strings.Fields(d.want[i])
			slices.Sort(got)
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Errorf("after refresh %d, %s has %v, want %v", i+1, name, got, want)
			}
		}
	}
	for _, name := range []string{"replaced", "upserted", "versions", "by_cursor"} {
		rowmill("verify", name)
	}
	if got := rowmill("cursor", "upserted"); !strings.Contains(got, s.cursor) {
		t.Errorf("the cursor is %s, want %s", got, s.cursor)
	}
}
