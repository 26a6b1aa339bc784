package httpapi_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/httpapi"
	"github.com/rowmill/rowmill/drivers/httpapi/apitest"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/internal/standin/apiserver"
)

func explain(t *testing.T, source drivers.Source, query drivers.Query) string {
	t.Helper()
	session, err := source.Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	text, err := session.(drivers.Explainer).Explain(t.Context(), query)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestVariablesAreEscapedForTheirPlace(t *testing.T) {
	source := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		apiserver.Reply(w, http.StatusOK, []apiserver.Row{{
			"body": string(body), "header": r.Header.Get("X-Name"), "inline": r.URL.Query().Get("inline"),
			"path": strings.Count(r.URL.EscapedPath(), "/"), "query": r.URL.Query().Get("q"), "type": r.Header.Get("Content-Type"),
		}})
	})+"/v1/")
	const name = `{{param "name"}}`
	query := apitest.Query(t, "")
	query.Params["n"] = drivers.Param{Value: drivers.IntValue(9007199254740993)}
	query.Text, query.Request = nil, &drivers.Request{
		Path: "/a/" + name + "?inline=" + name, Query: map[string]string{"q": name}, Headers: map[string]string{"x-name": name},
		Body: `{"s":["is {{param \"name\"}}",1.50],"n":"{{param \"n\"}}","t":"#{{param \"n\"}}","since":"{{cursor_value}}"}`,
	}
	apitest.Expect(t, source, query, "body text|header text|inline text|path bigint|query text|type text",
		fmt.Sprintf(`{"s":[%q,1.50],"n":9007199254740993,"t":"#9007199254740993"}|%s|%[2]s|3|%[2]s|application/json`, "is "+apitest.Awkward, apitest.Awkward))

	for value, want := range map[string]string{"..": "another path", "a\r\nX-Admin: 1": "line break"} {
		query.Params["name"] = drivers.Param{Value: drivers.TextValue(value)}
		apitest.ExpectError(t, source, query, want)
	}
}

func TestCursorTypes(t *testing.T) {
	moment := drivers.TimeValue(pgcopy.Timestamptz, time.Date(2026, 3, 1, 12, 0, 0, 500e6, time.UTC))
	for _, c := range []struct {
		kind          drivers.CursorType
		format        string
		cursor        drivers.Value
		sent, key     string
		column, value string
	}{
		{drivers.CursorInteger, "", drivers.IntValue(9007199254740993), "9007199254740993", `"9007199254740995"`, "bigint", "9007199254740995"},
		{drivers.CursorText, "", drivers.TextValue("a"), "a", `"2026-03-01"`, "text", "2026-03-01"},
		{drivers.CursorTimestamp, "", moment, "2026-03-01T12%3A00%3A00.5Z", `"2026-03-01T15:00:00+02:00"`, "timestamp with time zone", "2026-03-01 13:00:00Z"},
		{drivers.CursorTimestamp, "%d/%m/%Y %H:%M", moment, "01%2F03%2F2026%2012%3A00", `"02/03/2026 08:00"`, "timestamp with time zone", "2026-03-02 08:00:00Z"},
		{drivers.CursorDate, "", moment, "2026-03-01", `"2026-03-02"`, "date", "2026-03-02"},
		{drivers.CursorDate, "%Y%m%d", moment, "20260301", `20260302`, "date", "2026-03-02"},
		{drivers.CursorEpochSeconds, "", moment, "1772366400", `1772366401`, "bigint", "1772366401"},
		{drivers.CursorEpochMillis, "", moment, "1772366400500", `1772366400501`, "bigint", "1772366400501"},
		{drivers.CursorEpochMillis, "%Y-%m-%d", drivers.IntValue(1772366400500), "2026-03-01", `1`, "bigint", "1"},
	} {
		query := get("", drivers.Paging{}, "since={{cursor_value}}")
		query.Key, query.CursorType, query.CursorFormat, query.Vars.Cursor = "K", c.kind, c.format, c.cursor
		apitest.Expect(t, site(t, map[string]string{"/r?since=" + c.sent: `[{"k":` + c.key + `},{}]`}), query, "k "+c.column, c.value, "NULL")
	}
	for kind, key := range map[drivers.CursorType]string{drivers.CursorInteger: "1.5", drivers.CursorTimestamp: `"soon"`, drivers.CursorDate: `"2026-03-01T08:00:00Z"`} {
		query := get("", drivers.Paging{})
		query.Key, query.CursorType = "k", kind
		if bad := drivertest.MustRead(t, site(t, map[string]string{"/r": `[{"k":` + key + `}]`}), query).BadValues; len(bad) != 1 {
			t.Errorf("%s as %s has the bad values %v, want one", key, kind, bad)
		}
	}
}

func TestWithNoCursorAParameterIsLeftOutButAFilterIsKept(t *testing.T) {
	url := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	query := get("", drivers.Paging{}, "since={{cursor_value}}", "q=open,after:{{cursor_value}}", "if={{if cursor_value}}x{{end}}", "blank=")
	query.Key, query.CursorType = "k", drivers.CursorDate
	if got, want := explain(t, open(t, url), query), "GET "+url+"/r?blank=&q=open%2Cafter%3A1753-01-01"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCheckNamesTheKeyAtFault(t *testing.T) {
	source := open(t, serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") }))
	for _, c := range []struct {
		key    string
		change func(*drivers.Selection)
	}{
		{"request", func(s *drivers.Selection) { s.Request, s.Table = nil, "t" }},
		{"request", func(s *drivers.Selection) { s.Request.Query["t"] = "{{page_cursor}}" }},
		{"request.method", func(s *drivers.Selection) { s.Request.Method = "delete" }},
		{"request.path", func(s *drivers.Selection) { s.Request.Path = "https://other.invalid/r" }},
		{"request.body", func(s *drivers.Selection) { s.Request.Body = `{"a": {{cursor_value}}}` }},
		{"request.query.a", func(s *drivers.Selection) { s.Request.Query["a"] = `{{if not first_run}}{{param "x"}}{{end}}` }},
		{"records", func(s *drivers.Selection) { s.Records = ".data[" }},
		{"records", func(s *drivers.Selection) { s.Records, s.Paging.Page = "map(select(.a))", "p" }},
		{"paging", func(s *drivers.Selection) { s.Paging = drivers.Paging{Page: "p", LinkHeader: true} }},
		{"paging.token", func(s *drivers.Selection) { s.Paging.Token = ".next" }},
		{"page_size", func(s *drivers.Selection) { s.PageSize = 10 }},
		{"cursor_type", func(s *drivers.Selection) { s.Key = "id" }},
		{"cursor_type", func(s *drivers.Selection) { s.CursorType, s.Placed = drivers.CursorText, drivers.WindowStart }},
		{"cursor_format", func(s *drivers.Selection) { s.CursorFormat = "2006-01-02" }},
	} {
		selection := get("", drivers.Paging{}).Selection
		c.change(&selection)
		err := source.Check(selection)
		if setting, ok := errors.AsType[*drivers.SettingError](err); !ok || setting.Key != c.key {
			t.Errorf("got %v, want a fault in %s", err, c.key)
		}
	}
}

func TestAKeyInTheQueryIsNeverShown(t *testing.T) {
	const key = "s3cret/key+value"
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch got := r.FormValue("api_key"); {
		case got != key:
			t.Errorf("the key arrived as %q", got)
		case r.URL.Path == "/refuse":
			http.Error(w, r.URL.RequestURI()+" "+strings.Repeat("x", 355)+got, http.StatusForbidden)
		case r.URL.Path == "/loop":
			http.Redirect(w, r, r.URL.RequestURI(), http.StatusFound)
		default:
			apiserver.Reply(w, http.StatusOK, apiserver.Row{"d": "no key like " + got + " is known here"})
		}
	})
	for _, path := range []string{"/refuse", "/loop", "/echo"} {
		plain, inRequest := get(".d[]", drivers.Paging{}), get(".d[]", drivers.Paging{}, "api_key="+key)
		plain.Request.Path, inRequest.Request.Path = path, path
		for source, query := range map[drivers.Source]drivers.Query{
			open(t, url): inRequest,
			open(t, url+"?api_key="+httpapi.Escape(key)): plain,
			drivertest.Open(t, httpapi.Driver, drivers.Settings{URL: url, Auth: drivers.Auth{Query: map[string]string{"api_key": key}}}): plain,
		} {
			if shown := explain(t, source, query) + apitest.ExpectError(t, source, query, "GET "+path).Text; strings.Contains(shown, "s3c") {
				t.Errorf("the key is in %s", shown)
			}
		}
	}
}

func TestCredentialsStayWithTheSourcesOrigin(t *testing.T) {
	var strayed atomic.Bool
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { strayed.Store(true) })
	source := drivertest.Open(t, httpapi.Driver, drivers.Settings{
		Auth: drivers.Auth{Bearer: "bearer-secret", Header: map[string]string{"X-Key": "header-secret"}, Query: map[string]string{"k": "query-secret"}},
		URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
			if got := r.Header.Get("Authorization") + r.Header.Get("X-Key") + r.URL.RawQuery; got != "Bearer bearer-secretheader-secretk=query-secret" {
				t.Errorf("%s came with %s", r.URL.Path, got)
			}
			switch r.URL.Path {
			case "/away":
				http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
			case "/link":
				fmt.Fprintf(w, `{"d":[],"next":%q}`, strings.TrimPrefix(elsewhere, "http:"))
			case "/r":
				http.Redirect(w, r, "/moved", http.StatusMovedPermanently)
			case "/moved":
				fmt.Fprint(w, `{"d":[{"id":1}],"next":"last?k=query-secret"}`)
			default:
				fmt.Fprint(w, `{"d":[{"id":2}]}`)
			}
		}),
	})
	query := get(".d", drivers.Paging{NextURL: ".next"})
	apitest.Expect(t, source, query, "id bigint", "1", "2")
	apitest.ExpectError(t, source, post("{}", query.Paging), "would drop the request's body")
	for _, query.Request.Path = range []string{"/away", "/link"} {
		apitest.ExpectError(t, source, query, "only to its own origin")
	}
	if strayed.Load() {
		t.Error("another origin was asked")
	}
}

func TestAVariableCannotStandInAName(t *testing.T) {
	for _, query := range []drivers.Query{get("", drivers.Paging{}, "f[{{page_limit}}]=1"), post(`{"f": {"{{page_limit}}": 1}}`, drivers.Paging{})} {
		apitest.ExpectError(t, site(t, nil), query, "not in a name")
	}
}
