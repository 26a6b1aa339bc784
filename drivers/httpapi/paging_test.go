package httpapi_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/httpapi"
	"github.com/rowmill/rowmill/drivers/httpapi/apitest"
)

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func open(t testing.TB, url string) drivers.Source {
	return drivertest.Open(t, httpapi.Driver, drivers.Settings{URL: url})
}

// site serves a body for each URL, less its origin. A body may start with a Link header and a line break.
func site(t *testing.T, pages map[string]string) drivers.Source {
	return open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		body, ok := pages[r.URL.RequestURI()+string(request)]
		if link, rest, found := strings.Cut(body, "\n"); found {
			w.Header().Set("Link", link)
			body = rest
		}
		switch {
		case !ok:
			http.Error(w, r.URL.RequestURI()+string(request), http.StatusNotFound)
		case body == "204":
			w.WriteHeader(http.StatusNoContent)
		default:
			_, _ = io.WriteString(w, body)
		}
	}))
}

func get(records string, paging drivers.Paging, query ...string) drivers.Query {
	request := &drivers.Request{Path: "/r", Query: map[string]string{}}
	for _, pair := range query {
		name, value, _ := strings.Cut(pair, "=")
		request.Query[name] = value
	}
	return drivers.Query{Selection: drivers.Selection{Request: request, Records: records, Paging: paging}}
}

func post(body string, paging drivers.Paging) drivers.Query {
	query := get(".d", paging)
	query.Request.Body = body
	return query
}

func TestPagingEndsOnlyWhenTheAPISaysSo(t *testing.T) {
	const one, two = `{"id":1}`, `{"id":2}`
	for name, c := range map[string]struct {
		query drivers.Query
		pages map[string]string
	}{
		"next_url, through an empty page": {get(".d[]", drivers.Paging{NextURL: ".links.next"}, "a=1"), map[string]string{
			"/r?a=1": `{"links":{"next":"?p=a%2Cb"},"d":[` + one + `]}`, "/r?p=a%2Cb": `{"d":[],"links":{"next":"/s"}}`, "/s": `{"d":[` + two + `],"links":{"next":null}}`,
		}},
		"token": {get(".d[]", drivers.Paging{Token: ".next"}, "after={{page_cursor}}"), map[string]string{
			"/r": `{"d":[` + one + `],"next":"a+b="}`, "/r?after=a%2Bb%3D": `{"d":[` + two + `],"next":""}`,
		}},
		"token from the last record": {get(".d[]", drivers.Paging{Token: ".d[-1].id", More: ".has_more"}, "after={{page_cursor}}"), map[string]string{
			"/r": `{"d":[` + one + `],"has_more":true}`, "/r?after=1": `{"d":[` + two + `],"has_more":false}`,
		}},
		"token that is JSON, in the body": {post(`{"after":"{{page_cursor}}"}`, drivers.Paging{Token: ".next"}), map[string]string{
			"/r{}": `{"d":[` + one + `],"next":[9007199254740993,"x"]}`, `/r{"after":[9007199254740993,"x"]}`: `{"d":[` + two + `]}`,
		}},
		"link_header": {get("", drivers.Paging{LinkHeader: true}), map[string]string{
			"/r": `</z>; rel=last; title="a, <b>; rel=next", </r?f=a,b>; REL="prefetch next"` + "\n[" + one + "]", "/r?f=a,b": "</r>; rel=prev\n[" + two + "]",
		}},
		"page, past a short one": {get("", drivers.Paging{Page: "p"}), map[string]string{"/r?p=1": "[" + one + "]", "/r?p=2": "[" + two + "]", "/r?p=3": "[]"}},
		"page from zero, to 204": {get(".[]", drivers.Paging{Page: "p"}, "p=0"), map[string]string{"/r?p=0": "[" + one + "]", "/r?p=1": "[" + two + "]", "/r?p=2": "204"}},
		"page until more is false": {get(".d", drivers.Paging{Page: "p", More: ".p < .of"}), map[string]string{
			"/r?p=1": `{"p":1,"of":2,"d":[` + one + `]}`, "/r?p=2": `{"p":2,"of":2,"d":[` + two + `]}`,
		}},
		"offset counts what a filter drops": {get(".d[] | select(.id > 0)", drivers.Paging{Offset: "o"}), map[string]string{
			"/r?o=0": `{"d":[{"id":0},` + one + `]}`, "/r?o=2": `{"d":[{"id":-1}]}`, "/r?o=3": `{"d":[` + two + `]}`, "/r?o=4": `{"d":[]}`,
		}},
		"offset in the body": {post(`{"skip":"{{page_offset}}"}`, drivers.Paging{}), map[string]string{
			`/r{"skip":0}`: `{"d":[` + one + "," + two + `]}`, `/r{"skip":2}`: `{"d":[]}`,
		}},
		"first_only": {get(".d", drivers.Paging{FirstOnly: true}), map[string]string{"/r": "\ufeff" + `{"has_more":true,"d":[` + one + "," + two + `]}`}},
	} {
		t.Run(name, func(t *testing.T) { apitest.Expect(t, site(t, c.pages), c.query, "id bigint", "1", "2") })
	}
}

func TestPagingCannotRunForEverOrStopShort(t *testing.T) {
	var requests atomic.Int64
	for want, c := range map[string]struct {
		query drivers.Query
		body  string
	}{
		"goes in a circle":           {get(".d", drivers.Paging{NextURL: ".next"}), `{"d":[{"id":1}],"next":"/r"}`},
		"repeats the one before":     {get(".d", drivers.Paging{Page: "p"}), `{"d":[{"id":1}],"served":N}`},
		"1000 pages in a row":        {get(".d", drivers.Paging{Token: ".next"}, "t={{page_cursor}}"), `{"d":[],"next":N}`},
		"more than 5 pages":          {get(".d", drivers.Paging{Page: "p", MaxPages: 5}), `{"d":[{"id":N}]}`},
		"no records, yet the API":    {get(".d", drivers.Paging{Page: "p", More: "$page < 3"}), `{"d":[]}`},
		"says that there is more":    {get(".d", drivers.Paging{}), `{"d":[{"id":1}],"has_more":true}`},
		"set paging = { first_only":  {get(".d[] | select(.a)", drivers.Paging{}), `{"d":[{"id":1}],"next":"/s"}`},
		"paging leads to no next":    {get(".d", drivers.Paging{NextURL: ".nxt"}), `{"d":[{"id":1}],"next":"/s"}`},
		"yields null, not true":      {get(".d", drivers.Paging{Page: "p", More: ".mor"}), `{"d":[{"id":1}]}`},
		"yields number, not a URL":   {get(".d", drivers.Paging{NextURL: ".next"}), `{"d":[{"id":1}],"next":2}`},
		"yields more than one value": {get(".d", drivers.Paging{NextURL: ".next[]"}), `{"d":[{"id":1}],"next":["/a","/b"]}`},
	} {
		source := open(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, strings.ReplaceAll(c.body, "N", strconv.FormatInt(requests.Add(1), 10)))
		}))
		apitest.ExpectError(t, source, c.query, want)
	}
}

func TestLimitStopsPagingAndEachPageIsAPulse(t *testing.T) {
	source := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, `[{"id":%s}]`, r.FormValue("p")) }))
	query, pulses := get("", drivers.Paging{Page: "p"}), 0
	query.Limit = 3
	result, err := drivertest.Read(drivers.WithPulse(t.Context(), func() { pulses++ }), source, query)
	if err != nil || result.Len() != 3 || pulses != 3 {
		t.Errorf("got %v, %d pulses, error %v", result, pulses, err)
	}
}

func TestALateFieldOrKindIsNotLost(t *testing.T) {
	source := site(t, map[string]string{
		"/r?p=1": `[{"id":9007199254740993,"n":1,"Unit Price":null,"tag":7}]`,
		"/r?p=2": `[{"tag":"x","n":0.10,"id":2,"Unit Price":null,"z\"ö":{"a":1}}]`, "/r?p=3": "[]",
	})
	for _, records := range []string{"", ".[] | ."} {
		apitest.Expect(t, source, get(records, drivers.Paging{Page: "p"}),
			`id bigint|n numeric|tag text|z"ö jsonb`, "9007199254740993|1|7|NULL", `2|0.10|x|{"a": 1}`)
	}
}

func TestAReplyThatIsNoResultIsNeverAnEmptyOne(t *testing.T) {
	for _, c := range []struct {
		records, body, want string
		retryable           bool
	}{
		{".d[]", `{"d":[],"errors":[{"message":"quota"}]}`, `claims success: {"d":[],"errors":[{"message":"quota"}]}`, false},
		{".d[]?", `{"error":"expired"}`, "expired", false},
		{".", `{"ok":false}`, "claims success", false},
		{".d[]", `{"d":[],"status":"ERROR"}`, "claims success", false},
		{".d[]", `{"message":"no such thing"}`, `as in ".data[]?"; the API sent {"message":"no such thing"}`, false},
		{".d[]", `{"d":{}}`, "finds no list of records, but a JSON object; if that is how", false},
		{".d[] | select(.a)", `{"d":{ }}`, "finds no list", false},
		{".d | map(.a)", `{"d":{}}`, "finds no list", false},
		{"(.d // [])[]", `{"d":{}}`, "finds no list", false},
		{`if .code > 0 then error(.why) else .d[0].rows[] end`, `{"d":[{"rows":{}}]}`, "finds no list", false},
		{".[]", `{}`, "finds no list", false},
		{".[]", `{"d":[]}`, "correct the path", false},
		{".d[]?", `{"d":"try later"}`, "but a JSON string", false},
		{".d[]", `{"d":{"error":{"code":7}}}`, "claims success", false},
		{".d[]", `{"d":[],"status_code":503}`, "claims success", false},
		{".d[]?", `{"errcode":40001}`, "claims success", false},
		{".d[]", `{"d":[],"d":[{"id":1}]}`, "two members named d", false},
		{".d", `{"d":{}}`, "yields an empty object", false},
		{"", `null`, "set records", false},
		{".d", `{"d":null}`, "yields null", false},
		{`if .code > 0 then error(.why) else .d[] end`, `{"code":7,"why":"locked"}`, "error: locked", false},
		{".d[]", `{"d":[1]}`, "record 1 is not a JSON object but 1", false},
		{"", `{"d":[]}`, "set records", false},
		{".d[]", `<!DOCTYPE html><title>Sign in</title>`, "an HTML page", false},
		{"", `[] []`, "text follows", false},
		{".d[] | .", `{"d":[{"a":"\ud800"}]}`, "which jq would alter", false},
		{".d[]", `{"d":[{"id":1},{"id"`, "cut short", true},
		{".d[]", `{"d":[{"id":1}]`, "cut short", true},
		{".d[] | .", `{"d":[{"id":1},`, "cut short", true},
		{".d[]", ``, "the reply is empty", true},
	} {
		err := apitest.ExpectError(t, site(t, map[string]string{"/r": c.body}), get(c.records, drivers.Paging{}), c.want)
		if err.Retryable != c.retryable {
			t.Errorf("retryable should be %t: %v", c.retryable, err)
		}
	}
	for records, body := range map[string]string{
		".d": `{"d":[{"id":1}],"errors":[],"error":null}`, ".errors[]": `{"errors":[{"id":1}]}`, ".": `{"id":1}`, ".d[]": `{"d":{"k":{"id":1}}}`,
		".d[]?": `{"d":[[{"id":1}],[]],"code":404}`,
	} {
		apitest.Expect(t, site(t, map[string]string{"/r": body}), get(records, drivers.Paging{}), "id bigint", "1")
	}
}

func TestAnEmptyResultIsNoError(t *testing.T) {
	for records, bodies := range map[string][]string{
		"":                  {`[]`, "204"},
		".d[]":              {`{"d":[ ],"code":200,"error_code":0}`, "204"},
		".d[]?":             {`{"d":null}`, `{"d":{}}`, `{}`, `null`},
		".d // []":          {`{"d":null}`},
		".d[] | select(.a)": {`{"d":[]}`, `{"d":[{"id":1}]}`, `{"d":{"k":{"id":1}}}`},
	} {
		for _, body := range bodies {
			apitest.ExpectDistinct(t, site(t, map[string]string{"/r": body}), get(records, drivers.Paging{}), 0)
		}
	}
}

func TestAPromisedPageMustHaveContent(t *testing.T) {
	for name, c := range map[string]struct {
		query       drivers.Query
		first, body string
	}{
		"next_url":    {get(".d[]?", drivers.Paging{NextURL: ".to"}), "/r", `{"d":[{"id":1}],"to":"?p=2"}`},
		"token":       {get(".d[]", drivers.Paging{Token: ".to"}, "p={{page_cursor}}"), "/r", `{"d":[{"id":1}],"to":2}`},
		"link_header": {get("", drivers.Paging{LinkHeader: true}), "/r", "<?p=2>; rel=next\n" + `[{"id":1}]`},
		"more":        {get(".d[]", drivers.Paging{Page: "p", More: ".of > 1"}), "/r?p=1", `{"d":[{"id":1}],"of":2}`},
		"has_more":    {get(".d[]", drivers.Paging{Page: "p"}), "/r?p=1", `{"d":[{"id":1}],"has_more":true}`},
	} {
		t.Run(name, func(t *testing.T) {
			source := site(t, map[string]string{c.first: c.body, "/r?p=2": "204"})
			apitest.ExpectError(t, source, c.query, "page 2: the API answered 204")
			c.query.Paging.EndsAt204 = true
			apitest.Expect(t, source, c.query, "id bigint", "1")
			apitest.ExpectError(t, site(t, map[string]string{c.first: c.body, "/r?p=2": ""}), c.query, "the reply is empty")
		})
	}
}

// BenchmarkMillionRecords reads a million records of twelve mixed fields, a thousand to a page.
func BenchmarkMillionRecords(b *testing.B) {
	pages := make([][]byte, 1001)
	for p := range pages {
		pages[p] = []byte(`{"data":[`)
		for id := p * 1000; id < min(p+1, 1000)*1000; id++ {
			pages[p] = fmt.Appendf(pages[p], `{"id":%d,"customer_id":%d,"status":"shipped","amount":%d.%02d,"quantity":%d,"paid":true,"email":"user%[2]d@example.com",`+
				`"note":null,"due":"2026-03-01","created_at":"2026-01-01T08:00:00Z","updated_at":"2026-01-02T08:30:00.123Z","address":{"city":"Berlin","zip":"10115"}},`, id, id%9973, id%500, id%100, id%7)
		}
		pages[p] = append(bytes.TrimSuffix(pages[p], []byte(",")), "]}"...)
	}
	source := open(b, serve(b, func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("page"))
		_, _ = w.Write(pages[page-1])
	}))
	for name, records := range map[string]string{"path": ".data[]", "jq": ".data[] | select(.paid)"} {
		b.Run(name, func(b *testing.B) {
			drivertest.Benchmark(b, source, get(records, drivers.Paging{Page: "page"}).Selection)
		})
	}
}
