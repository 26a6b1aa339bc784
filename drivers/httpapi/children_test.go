package httpapi_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/httpapi"
	"github.com/rowmill/rowmill/drivers/httpapi/apitest"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// family is what came of reading some parents' children.
type family struct {
	// lines are the rows, sorted, with "|" between their values.
	lines []string
	// missed has the reason for each parent that was passed over.
	missed map[string]string
}

// readChildren reads a query for parents with these values in the text column "id".
func readChildren(t *testing.T, source drivers.Source, query drivers.Query, ids ...string) (family, error) {
	t.Helper()
	session, err := source.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	result := family{missed: map[string]string{}}
	rows, err := session.(drivers.ChildReader).ReadChildren(t.Context(), query, drivers.Parents{
		Columns: []drivers.Column{{Name: "parent_id", Type: pgcopy.Text}},
		All: func(yield func(drivers.Parent, error) bool) {
			for _, id := range ids {
				var row pgcopy.Buffer
				row.StartRow(1)
				row.String(id)
				if !yield(drivers.Parent{Values: map[string]drivers.Value{"id": drivers.TextValue(id)}, Row: row.Data}, nil) {
					return
				}
			}
		},
		Done: func(parent drivers.Parent, miss *drivers.Miss) error {
			if miss != nil {
				result.missed[parent.Values["id"].Text] = miss.Err.Error()
			}
			return nil
		},
	})
	if err != nil {
		return result, err
	}
	defer rows.Close()
	var buf pgcopy.Buffer
	for err == nil {
		err = rows.Next(&buf)
	}
	for i := range buf.Len() {
		var values []string
		for at, column := range rows.Columns() {
			values = append(values, pgcopy.Format(column.Type, buf.Row(i).Field(at)))
		}
		result.lines = append(result.lines, strings.Join(values, "|"))
	}
	slices.Sort(result.lines)
	if err == io.EOF { //nolint:errorlint // A wrapped one would be a result that was cut short.
		err = nil
	}
	return result, err
}

func (f family) has(t *testing.T, err error, want ...string) {
	t.Helper()
	if err != nil || !slices.Equal(f.lines, want) {
		t.Errorf("got %q, %v\nwant %q", f.lines, err, want)
	}
}

func TestAParentsValueStaysText(t *testing.T) {
	values := []string{apitest.Awkward, "/", "?", "../admin", "%2e%2e", "a&b=c", `{{param "x"}}`, "123", "true", "", ".", "..", " a", "a\r\nX-Admin: 1"}
	for place, c := range map[string]struct {
		request drivers.Request
		// received returns the value as the server reads it, or "wrong" if anything else about the request has changed.
		received func(*http.Request) string
		missed   []string
	}{
		"path": {drivers.Request{Path: `/t/{{parent "id"}}/c`}, func(r *http.Request) string {
			if strings.Count(r.RequestURI, "/") != 3 || r.URL.RawQuery != "" {
				return "wrong"
			}
			return strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/t/"), "/c")
		}, []string{"", ".", ".."}},
		"query": {drivers.Request{Query: map[string]string{"t": `{{parent "id"}}`}}, func(r *http.Request) string {
			if query := r.URL.Query(); len(query) != 1 || len(query["t"]) != 1 {
				return "wrong"
			}
			return r.FormValue("t")
		}, nil},
		"header": {drivers.Request{Headers: map[string]string{"T": `{{parent "id"}}`}}, func(r *http.Request) string {
			if len(r.Header["T"]) != 1 {
				return "wrong"
			}
			return r.Header.Get("T")
		}, []string{" a", "a\r\nX-Admin: 1"}},
		"body": {drivers.Request{Body: `{"t": "{{parent \"id\"}}"}`}, func(r *http.Request) string {
			body, _ := io.ReadAll(r.Body)
			text, err := strconv.Unquote(strings.TrimSuffix(strings.TrimPrefix(string(body), `{"t":`), "}"))
			if err != nil {
				return "wrong"
			}
			return text
		}, nil},
	} {
		t.Run(place, func(t *testing.T) {
			source := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, `[{"got": %q}]`, c.received(r)) }))
			var want []string
			for _, value := range values {
				if !slices.Contains(c.missed, value) {
					want = append(want, value+"|"+value)
				}
			}
			slices.Sort(want)
			got, err := readChildren(t, source, drivers.Query{Selection: drivers.Selection{Request: &c.request}}, values...)
			got.has(t, err, want...)
			if len(got.missed) != len(c.missed) {
				t.Errorf("missed %q, want %q", got.missed, c.missed)
			}
		})
	}
}

func childQuery(records string, paging drivers.Paging, parameters ...string) drivers.Query {
	query := get(records, paging, parameters...)
	query.Request.Path = `/{{parent "id"}}`
	return query
}

func TestEachParentHasItsOwnPages(t *testing.T) {
	source := site(t, map[string]string{
		"/a": `{"d":[{"id":1}],"next":"2"}`, "/a?after=2": `{"d":[{"id":2}]}`, "/b": `{"d":[{"id":1}],"next":"2"}`, "/b?after=2": `{"d":[]}`, "/c": "204",
		"/cut": `{"d":[{"id":1}],"next":"2"}`, "/thread": `{"d":[{"id":1,"parent_id":7}]}`,
	})
	query := childQuery(".d[]", drivers.Paging{Token: ".next", MaxPages: 2}, "after={{page_cursor}}")
	got, err := readChildren(t, source, query, "a", "gone", "b", "c")
	got.has(t, err, "a|1", "a|2", "b|1")
	if len(got.missed) != 1 || !strings.Contains(got.missed["gone"], "404") {
		t.Errorf("missed %q", got.missed)
	}

	for parent, want := range map[string]string{"cut": `the parent with id = "cut": GET /cut, page 2: the API answered 404`, "thread": `a record has a field "parent_id"`} {
		if _, err := readChildren(t, source, query, "a", parent); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	query.Records = ".d[] | .own_parent_id = .parent_id | del(.parent_id)"
	got, err = readChildren(t, source, query, "thread")
	got.has(t, err, "thread|1|7")
}

func TestAParentsColumnMakesNoReplyLookLikeRecords(t *testing.T) {
	query := childQuery("", drivers.Paging{})
	query.Known = []drivers.Column{{Name: "parent_id", Type: pgcopy.Text}, {Name: "id", Type: pgcopy.Int8}}
	_, err := readChildren(t, site(t, map[string]string{"/a": `[{"message":"slow down"}]`}), query, "a")
	if err == nil || !strings.Contains(err.Error(), "no record on this page is like") {
		t.Errorf("got %v", err)
	}
}

func TestParentsAreAskedForOnEveryConnectionAtOnce(t *testing.T) {
	const connections = 3
	var arrived, running atomic.Int64
	var all sync.WaitGroup
	all.Add(connections)
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if running.Add(1) > connections {
			t.Error("more requests run than the source has connections")
		}
		if arrived.Add(1) <= connections {
			all.Done()
		}
		all.Wait()
		running.Add(-1)
		w.Header().Set("Content-Type", "text/csv")
		_, _ = io.WriteString(w, "id,name\n1,x\n")
	})
	source := drivertest.Open(t, httpapi.Driver, drivers.Settings{URL: url, MaxConnections: connections})
	got, err := readChildren(t, source, childQuery("", drivers.Paging{}), "a", "b", "c", "d", "e")
	got.has(t, err, "a|1|x", "b|1|x", "c|1|x", "d|1|x", "e|1|x")
}

func TestAllConnectionsShareTheRateLimit(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "[]") })
	const interval = 20 * time.Millisecond
	source := drivertest.Open(t, httpapi.Driver, drivers.Settings{URL: url, MaxConnections: 5, RateLimit: drivers.Rate{Count: 1, Per: interval}})
	start := time.Now()
	got, err := readChildren(t, source, childQuery("", drivers.Paging{}), "a", "b", "c", "d", "e")
	got.has(t, err)
	if took := time.Since(start); took < 3*interval {
		t.Errorf("five requests were sent within %s", took)
	}
}

func TestADoubtAboutACSVReplyNamesItsParent(t *testing.T) {
	query := get("", drivers.Paging{})
	query.Request.Path = `/t/{{parent "id"}}`
	_, err := readChildren(t, answering(t, "text/csv", "n,day\n1,03/04/2026\n"), query, "north")
	if err == nil || !strings.Contains(err.Error(), "page 1 for the parent with id") || !strings.Contains(err.Error(), "north") {
		t.Errorf("got %v", err)
	}
}
