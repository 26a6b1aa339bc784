package refresh_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// defineAPI makes "d" a dataset on an API, and returns the way to set what that answers.
func (m *mill) defineAPI(t *testing.T, lines ...string) (answer func(records string)) {
	var body atomic.Value
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, "["+body.Load().(string)+"]")
	}))
	t.Cleanup(api.Close)
	m.configure("[source.api]\nurl = '" + api.URL + "'\n[dataset.d]\nsource = 'api'\ninto = 's.d'\nrecords = '.[]'\n" + strings.Join(lines, "\n"))
	return func(records string) { body.Store(records) }
}

const plainRequest = `request = { path = "/" }`

func TestEachStrategyOnAnAPI(t *testing.T) {
	for name, definition := range everyStrategy {
		t.Run(name, func(t *testing.T) {
			m := newMill(t)
			lines := append([]string{plainRequest}, definition[1:]...)
			if len(definition) > 2 {
				lines = append(lines, idIsKey, `cursor_type = "timestamp"`)
			}
			answer := m.defineAPI(t, lines...)
			answer("")
			m.refreshes(0, 0, 0)
			const first = `{"id": 1, "ts": "2026-03-10T10:00:00Z", "v": "a"}, `
			answer(first + `{"id": 2, "ts": "2026-03-10T10:01:00Z", "v": "b"}`)
			m.refreshes(2, 0, 0)
			answer(first + `{"id": 3, "ts": "2026-03-10T10:03:00Z", "v": "c"}, {"id": 2, "ts": "2026-03-10T10:02:00Z", "v": "B"}`)
			m.refresh()
			m.has(idsAndValues, afterChangeAndAdd[name]...)
		})
	}
}

func TestAnAPIsLateAndRepeatedRecordsArriveOnce(t *testing.T) {
	m := newMill(t)
	answer := m.defineAPI(t, plainRequest, addNew, byID, idIsKey, `cursor_type = "integer"`)
	answer(`{"id": 6}, {"id": 4}, {"id": 6}`)
	m.refreshes(2, 0, 0)
	answer(`{"id": 6}, {"id": 5}, {"id": 4}, {"id": 4}, {"id": 7}, {"id": 7}`)
	m.refreshes(2, 0, 0)
	m.hasIDs("4 5 6 7")
}

func TestAPrimaryKeyIsNotWidenedToAnotherSpelling(t *testing.T) {
	byVersion := []string{addNew, `key = "version"`, `cursor_type = "integer"`}
	for name, c := range map[string]struct {
		definition   []string
		first, later string
	}{
		"an exponent":             {[]string{upsert}, `1.2345678E7`, `"abc"`},
		"a string, to JSON":       {byVersion, `"abc"`, `{"a": 1}`},
		"a cast string, to JSON":  {[]string{upsert, `columns.id.type = "text"`}, `"abc"`, `{"a": 1}`},
		"a cast date, to JSON":    {[]string{upsert, `columns.id.type = "text"`}, `"2024-03-25"`, `{"a": 1}`},
		"a cast exponent to text": {[]string{upsert, `columns.id.type = "text"`}, `1e-05`, `"abc"`},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMill(t)
			answer := m.defineAPI(t, append(c.definition, plainRequest, idIsKey)...)
			first := `{"version": 1, "id": ` + c.first + `}`
			answer(first)
			m.refreshes(1, 0, 0)
			answer(first + `, {"version": 2, "id": ` + c.later + `}`)
			m.fails("primary", "refresh --full")
			m.has("select version from s.d", "1")
		})
	}
}

func TestAPrimaryKeyThatKeepsItsSpellingIsWidened(t *testing.T) {
	for first, later := range map[string]string{`7`: `"abc"`, `8`: `1.5`, `1.5`: `[1]`, `true`: `"abc"`, `"2024-03-25"`: `"abc"`} {
		t.Run(first, func(t *testing.T) {
			m := newMill(t)
			answer := m.defineAPI(t, plainRequest, upsert, idIsKey)
			answer(`{"id": ` + first + `}`)
			m.refreshes(1, 0, 0)
			answer(`{"id": ` + first + `}, {"id": ` + later + `}`)
			m.refreshes(1, 0, 0)
		})
	}
}

func TestAnAPIsWindowsLoadEachRecordOnce(t *testing.T) {
	m := newMill(t)
	answer := m.defineAPI(t, `request = { path = "/", query = { from = "{{window_start}}", to = "{{window_end}}" } }`,
		addNew, `initial_cursor = "2026-03-08"`, `max_window = "1d"`)
	for _, records := range []string{"", `{"id": 1}`, `{"id": 2}`} {
		answer(records)
		m.refresh()
	}
	m.hasIDs("1 2")
	m.hasCursor("2026-03-10 11:55:00+00")
}

func TestAnAPIsHighestTextKeyWinsInAnyOrder(t *testing.T) {
	m := newMill(t)
	answer := m.defineAPI(t, plainRequest, upsert, idIsKey, `key = "k"`, `cursor_type = "text"`)
	answer(`{"id": 1, "k": "b", "v": "new"}, {"id": 1, "k": "a", "v": "old"}`)
	m.refresh()
	m.has("select v from s.d", "new")
	m.hasCursor("b")
}

func TestRevertAfterAFieldBecameNested(t *testing.T) {
	m := newMill(t)
	answer := m.defineAPI(t, plainRequest, replace, idIsKey)
	answer(`{"id": 1, "v": "first"}, {"id": 2, "v": "first"}`)
	m.refresh()
	answer(`{"id": 1, "v": "123"}, {"id": 2, "v": "abc"}`)
	m.refresh()
	answer(`{"id": 1, "v": "x"}, {"id": 2, "v": "x"}`)
	texts := m.refresh().Batch
	answer(`{"id": 1, "v": {"a": 1}}, {"id": 2, "v": "x"}`)
	m.reverts(m.refreshes(0, 1, 0))
	m.reverts(texts)
	m.has("select v from s.d order by id", `"123"`, `"abc"`)
}

func TestAnAPIsCSVIsLoadedByItsKey(t *testing.T) {
	m := newMill(t)
	var body atomic.Value
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body.Load().(string)) }))
	t.Cleanup(api.Close)
	m.configure(strings.Join([]string{
		"[source.api]", "url = '" + api.URL + "'", "[dataset.d]", "source = 'api'", "into = 's.d'",
		plainRequest, upsert, idIsKey, byTime, `cursor_type = "timestamp"`, `format = { type = "csv", date_format = "%d.%m.%Y" }`,
	}, "\n"))
	body.Store("id;ts;code;\n1;01.03.2026;007;x\n")
	m.refreshes(1, 0, 0)
	body.Store("id;ts;code;\n1;01.03.2026;007;x\n2;02.03.2026;1.50;y\n")
	m.refreshes(1, 0, 0)
	m.has("select id, ts::date, code, column_4 from s.d order by id", "1|2026-03-01|007|x", "2|2026-03-02|1.50|y")
}
