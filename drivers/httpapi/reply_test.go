package httpapi_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/httpapi/apitest"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// answering serves one body, with a Content-Type.
func answering(t *testing.T, contentType, body string) drivers.Source {
	return open(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}))
}

func TestEachFormatAndCharsetGivesTheSameRows(t *testing.T) {
	const one, two = `{"id": 1, "name": "Zoë", "code": "007", "price": 0.10}`, `{"id": 2, "name": null, "code": "", "price": 12345678901234567890}`
	const table = "id,name,code,price\r\n1,Zoë,007,0.10\r\n2,,\"\",12345678901234567890\r\n"
	utf16 := "\xff\xfe"
	for _, letter := range "[" + one + "," + two + "]" {
		utf16 += string([]byte{byte(letter), 0})
	}
	for name, c := range map[string]struct{ contentType, body string }{
		"JSON Lines":                  {"application/x-ndjson", one + "\n" + two + "\n"},
		"JSON Lines as Windows saves": {"Application/JSONL; charset=UTF-8", "\ufeff" + one + "\r\n\r\n" + two},
		"CSV":                         {"text/csv", table},
		"CSV with semicolons":         {"text/csv", "\ufeffid;name;code;price\n1;Zoë;007;0,10\n\n2;;\"\";12345678901234567890"},
		"TSV":                         {"text/tab-separated-values", "id\tname\tcode\tprice\n1\tZoë\t007\t0.10\n2\t\t\"\"\t12345678901234567890\n"},
		"CSV in Latin-1":              {"text/csv; charset=ISO-8859-1", "id,name,code,price\n1,Zo\xeb,007,0.10\n2,,\"\",12345678901234567890\n"},
		"JSON in Latin-1":             {"application/json; charset=latin1", `[{"id": 1, "name": "Zo` + "\xeb" + `", "code": "007", "price": 0.10},` + two + "]"},
		"JSON in UTF-16":              {"application/json; charset=utf-16", utf16},
		"JSON with the wrong charset": {"application/json; charset=ISO-8859-1", "[" + one + "," + two + "]"},
		"JSON Lines, wrong charset":   {"application/x-ndjson; charset=ISO-8859-1", one + "\n" + two + "\n"},
		"JSON Lines in Latin-1":       {"application/x-ndjson; charset=ISO-8859-1", strings.Replace(one, "ë", "\xeb", 1) + "\n" + two},
		"UTF-16 with only a mark":     {"application/json", utf16},
		"CSV that is labelled ASCII":  {"text/csv; charset=US-ASCII", table},
		"CSV, marked and mislabelled": {"text/csv; charset=ISO-8859-1", "\ufeff" + table},
		"JSON that is labelled CSV":   {"text/csv", "[" + one + "," + two + "]"},
	} {
		t.Run(name, func(t *testing.T) {
			source := answering(t, c.contentType, c.body)
			apitest.Expect(t, source, get("", drivers.Paging{}), "id bigint|name text|code text|price numeric", "1|Zoë|007|0.10", "2|NULL||12345678901234567890")
			apitest.Expect(t, source, get(".[] | select(.name != null) | {code, id: (.id | tonumber)}", drivers.Paging{}), "code text|id bigint", "007|1")
		})
	}
}

func TestUTF16MaySpellTheReplacementCharacter(t *testing.T) {
	apitest.Expect(t, answering(t, "text/csv; charset=utf-16be", "\x00i\x00d\x00\n\xff\xfd\x00z"), get("", drivers.Paging{}), "id text", "\uFFFDz")
}

func TestAMessageIsNoPageOfAFirstLoad(t *testing.T) {
	const message, empty, filled = "Quota exceeded\n", "ID,name\n", "id,name\n1,a\n"
	paged := func(pages ...string) drivers.Source {
		return open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			page, _ := strconv.Atoi(r.FormValue("p"))
			w.Header().Set("Content-Type", "text/csv")
			if page+1 < len(pages) {
				w.Header().Set("Link", fmt.Sprintf("<?p=%d>; rel=next", page+1))
			}
			_, _ = io.WriteString(w, pages[page])
		}))
	}
	query := get("", drivers.Paging{LinkHeader: true})
	for _, pages := range [][]string{{filled, message}, {message, filled}, {empty, message, filled}, {message, message, empty}} {
		apitest.ExpectError(t, paged(pages...), query, "Quota exceeded")
	}
	apitest.Expect(t, paged(empty, "", filled, empty), query, "id bigint|name text", "1|a")

	const record, refusal = `[{"id": 1}]`, `[{"message": "slow down"}]`
	for _, pages := range [][]string{{record, refusal}, {refusal, record}, {filled, "error,message\n429,slow down\n"}} {
		apitest.ExpectError(t, paged(pages...), query, "slow down")
	}
	apitest.Expect(t, paged(record, `[{"id": 2, "status": "failed"}]`), query, "id bigint|status text", "1|NULL", "2|failed")

	t.Log("an error may have fields of its own")
	for _, failure := range []string{`[{"message": "slow down", "request": "a1"}]`, `[{"error": "slow down", "path": "/r", "at": 5}]`} {
		apitest.ExpectError(t, paged(record, failure), query, "slow down")
		apitest.ExpectError(t, paged(failure, failure, record), query, "slow down")
		apitest.ExpectDistinct(t, paged(record, failure), get(".[] | {message, error} + .", query.Paging), 2)
	}
	apitest.ExpectError(t, paged(`{"id": 1, "n": 2}`, `{"code": 429, "message": "slow down", "request": "a1"}`), get("{id, n}", query.Paging), "slow down")
	apitest.ExpectDistinct(t, paged(record, `[{"id": 2, "message": "hi"}]`, `[{"other": 3}]`), query, 3)

	t.Log("a page of CSV may lack its header")
	apitest.ExpectError(t, paged("code,name\nx,ann\n", "y,bob\nz,cy\n"), query, "may be a message or a row")
	apitest.ExpectError(t, paged(filled, "Quota exceeded\nTry again\n"), query, "Quota exceeded")
	apitest.ExpectDistinct(t, paged(filled, "city\nBern\n"), get(".[] | {city} + .", query.Paging), 2)

	t.Log("a lone record may have a status")
	apitest.Expect(t, paged(`[{"id": 1, "status": "failed"}]`), query, "id bigint|status text", "1|failed")
	apitest.Expect(t, paged(`{"host": "a", "status": 503}`), get(".", drivers.Paging{}), "host text|status bigint", "a|503")

	t.Log("every reply may be an error")
	for _, page := range []string{refusal, `[{"error": "slow down", "request": "a1"}]`, "error,message\n429,slow down\n", "slow down\n"} {
		apitest.ExpectError(t, paged(page), query, "slow down")
	}
	apitest.ExpectError(t, paged(`{"code": 429, "message": "slow down", "request": "a1"}`), get(".", drivers.Paging{}), "name its fields")
	apitest.Expect(t, paged(refusal), get(".[] | {message}", drivers.Paging{}), "message text", "slow down")
	apitest.Expect(t, paged(refusal, `[{"message": "a"}, {"message": "b"}]`), query, "message text", "slow down", "a", "b")
}

func TestALastLineThatLooksLikeAnErrorIsNoRecord(t *testing.T) {
	const record, message = `{"id": 1, "message": "hi"}` + "\n", `{"message": "timed out"}` + "\n"
	lines := func(body string) drivers.Source { return answering(t, "application/x-ndjson", body) }
	for _, known := range [][]drivers.Column{nil, {{Name: "id", Type: pgcopy.Int8}, {Name: "message", Type: pgcopy.Text}}} {
		query := get("", drivers.Paging{})
		query.Known = known
		apitest.ExpectError(t, lines(record+message), query, "timed out")
		apitest.Expect(t, lines(record+message+message), query, "id bigint|message text", "1|hi", "NULL|timed out", "NULL|timed out")
		for _, failure := range []string{`{"code": 500, "message": "timed out", "request": "a1"}`, `{"error": "timed out", "request": "a1", "at": 5}`, `{"code": 504, "why": "timed out"}`} {
			apitest.ExpectError(t, lines(record+failure), query, "timed out")
		}
		apitest.ExpectDistinct(t, lines(`{"id": 1, "status": "done"}`+"\n"+`{"id": 2, "status": "failed"}`), query, 2)
		apitest.ExpectDistinct(t, lines(`{"id": 1, "error": null}`+"\n"+`{"id": 2, "error": "declined"}`), query, 2)
		apitest.ExpectDistinct(t, lines(record+`{"at": 1, "message": "a"}`+"\n"+`{"at": 2, "message": "b"}`), query, 3)
		query.Records = ".[] | select(.id)"
		apitest.ExpectError(t, lines(record+message), query, "timed out")
		query.Records = ".[] | select(.id or .message)"
		apitest.Expect(t, lines(record+message), query, "id bigint|message text", "1|hi", "NULL|timed out")
	}
	apitest.ExpectError(t, lines(message), get("", drivers.Paging{}), "timed out")
}

func TestADatasetsFormatGoesBeforeTheServers(t *testing.T) {
	query := get("", drivers.Paging{})
	query.Format = fileformat.Options{Type: fileformat.CSV, Encoding: "windows-1252", DateFormat: "%d/%m/%Y", Null: []string{"-"}}
	apitest.Expect(t, answering(t, "text/plain; charset=utf-8", "day,name\n03/04/2026,Zo\xeb\n-,x\n"), query, "day date|name text", "2026-04-03|Zoë", "NULL|x")
	apitest.Expect(t, answering(t, "text/plain", "\ufeffday,name\n03/04/2026,Zoë\n"), query, "day date|name text", "2026-04-03|Zoë")
	query.Format = fileformat.Options{Type: fileformat.JSONLines}
	apitest.Expect(t, answering(t, "application/json", `{"id": 1}`), query, "id bigint", "1")
	query.Format, query.Records = fileformat.Options{Type: fileformat.JSON}, ".data[]"
	apitest.Expect(t, answering(t, "application/x-ndjson", `{"data": [{"id": 1}]}`), query, "id bigint", "1")
	query.Format = fileformat.Options{Type: fileformat.XLSX}
	apitest.ExpectError(t, answering(t, "text/csv", ""), query, "format.type: a reply can be")
}

func TestAReplysPathTellsItsFormat(t *testing.T) {
	query := get("", drivers.Paging{})
	query.Request.Path = "/export.JSONL"
	apitest.Expect(t, answering(t, "application/octet-stream", `{"id": 1}`), query, "id bigint", "1")
}

func TestAReplyWithNoLinesHasNoRecords(t *testing.T) {
	query := get("", drivers.Paging{})
	query.Known = []drivers.Column{{Name: "id", Type: pgcopy.Int8}}
	for _, c := range [][2]string{{"application/x-ndjson", ""}, {"text/csv", ""}, {"text/csv", "id,name\n"}} {
		apitest.Expect(t, answering(t, c[0], c[1]), query, "id bigint")
	}
}

func TestACSVReplysValuesStayExact(t *testing.T) {
	source := answering(t, "text/csv", "day,at,local,ok,code,note\n2026-03-25,2026-03-01T12:00:00.5+02:00,2026-03-01 12:00:00,true,1.50,a\x00b\n")
	query := get("", drivers.Paging{})
	query.Known = []drivers.Column{{Name: "code", Type: pgcopy.Text}}
	result := drivertest.MustRead(t, source, query)
	const want = `[{code text  } {day date  } {at timestamp with time zone ` + drivers.NativeOwnSpelling + ` } {local timestamp without time zone  } {ok boolean  } {note text  }]`
	if got := fmt.Sprint(result.Columns); got != want || len(result.BadValues) != 1 {
		t.Errorf("got %s, with the bad values %v", got, result.BadValues)
	}
	query.Records = ".[] | del(.note)"
	apitest.Expect(t, source, query, "code text|at timestamp with time zone|day date|local timestamp without time zone|ok text",
		"1.50|2026-03-01 10:00:00.5Z|2026-03-25|2026-03-01 12:00:00|true")
}

func TestCSVPagesGiveTheValuesOfOneReply(t *testing.T) {
	const header = "ok,amount,day,at,flag,clock,late\n"
	pages := map[string]string{
		"1": `TRUE,"1,234.50",25/03/2026,2026-03-01T12:00:00+02:00,t,09:30:00,`,
		"2": "maybe,n/a,soon,never,false,10:00:00,5",
	}
	source := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/csv")
		_, _ = io.WriteString(w, header+pages[r.FormValue("p")])
	}))
	apitest.Expect(t, source, get("", drivers.Paging{Page: "p"}), "ok text|amount text|day text|at text|flag boolean|clock time without time zone|late bigint",
		"TRUE|1,234.50|25/03/2026|2026-03-01T12:00:00+02:00|t|09:30:00.000000|NULL", "maybe|n/a|soon|never|f|10:00:00.000000|5")
}

func TestACSVReplyIsReadByTheKnownTypes(t *testing.T) {
	query := get("", drivers.Paging{})
	query.Known = []drivers.Column{{Name: "flag", Type: pgcopy.Bool}, {Name: "code", Type: pgcopy.Int8}}
	apitest.Expect(t, answering(t, "text/csv", "flag,code\nf,25/03/2026\n"), query, "flag boolean|code text", "f|25/03/2026")
}

func TestABadReplyIsNeverTakenForRecords(t *testing.T) {
	query := get("", drivers.Paging{})
	query.Known = []drivers.Column{{Name: "id", Type: pgcopy.Int8}}
	for _, c := range []struct {
		contentType, body, want string
		retryable               bool
	}{
		{"application/x-ndjson", "{\"id\": 1}\n{\"id\": 2", "cut short", true},
		{"application/x-ndjson", "{\"id\": 1}\n\nid: 2\n", "line 3 of the reply is not JSON", false},
		{"application/x-ndjson", "{\"id\": 1}\n{\"error\": \"timed out\"}\n", "timed out", false},
		{"application/json", "{\"id\": 1}\n{\"id\": 2}\n", "set format.type", false},
		{"text/csv", "id,name\n1,Zo\xeb\n", "format.encoding", false},
		{"text/csv", "id,day\n1,03/04/2026\n", "format.date_format", false},
		{"text/csv", "Quota exceeded\n", "Quota exceeded", false},
		{"text/csv", "code,message\n429,slow down\n", "no record on this page is like", false},
		{"text/csv", `{"error": "no such report"}`, "no such report", false},
		{"text/csv", "<!DOCTYPE html>\n<p>Log in", "an HTML page", false},
		{"text/csv; charset=us-ascii", "id,name\n1,Zo\xeb\n", "format.encoding", false},
		{"text/csv; charset=utf-16le", "i\x00d\x00\n\x00\x3d\xd8z\x00", "not utf-16le", false},
		{"text/csv; charset=klingon", "id\n1\n", `"klingon"`, false},
		{"text/csv; charset=shift_jis", "id,name\n1,\x81\n", "not shift_jis", false},
		{"application/json", `[{"id": 1, "": 1, "_unnamed": 2}]`, "would share a column", false},
	} {
		if failure := apitest.ExpectError(t, answering(t, c.contentType, c.body), query, c.want); failure.Retryable != c.retryable {
			t.Errorf("%s: retryable is %v", failure.Text, failure.Retryable)
		}
	}
}

func TestAFieldMayHaveAnEmptyName(t *testing.T) {
	source, query := answering(t, "application/json", `[{"": 7}]`), get("", drivers.Paging{})
	apitest.Expect(t, source, query, "_unnamed bigint", "7")
	query.Known = drivertest.MustRead(t, source, query).Columns
	apitest.Expect(t, source, query, "_unnamed bigint", "7")
}

func TestPagingReadsTheRepliesHeaders(t *testing.T) {
	source := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("p"))
		page = max(page, 1)
		w.Header().Set("Content-Type", "text/csv")
		w.Header().Set("X-Total-Pages", "3")
		if page < 3 {
			w.Header().Set("X-Next", strconv.Itoa(page+1))
			w.Header().Set("Link", fmt.Sprintf("<?p=%d>; rel=next", page+1))
		}
		fmt.Fprintf(w, "id,name\n%d,a\n", page)
	}))
	for _, query := range []drivers.Query{
		get("", drivers.Paging{Token: `$headers["x-next"]`}, "p={{page_cursor}}"),
		get("", drivers.Paging{Token: `$headers."X-NEXT"`}, "p={{page_cursor}}"),
		get("", drivers.Paging{NextURL: `$headers["X-Next"] | if . then "?p=\(.)" else null end`}),
		get("", drivers.Paging{Page: "p", More: `$page < ($headers["X-Total-Pages"] | tonumber)`}),
		get("", drivers.Paging{Token: `.[-1].id | tonumber + 1`, More: `$headers | has("x-next")`}, "p={{page_cursor}}"),
	} {
		apitest.Expect(t, source, query, "id bigint|name text", "1|a", "2|a", "3|a")
	}
	apitest.ExpectError(t, source, get("", drivers.Paging{Token: `$headers["x-nxt"]`}, "p={{page_cursor}}"), "the API says that there is more")
}

func TestAHeaderThatLeadsOnIsNotPassedOver(t *testing.T) {
	source := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Next-Token", r.FormValue("next"))
		_, _ = io.WriteString(w, `[{"id": 1}]`)
	}))
	apitest.ExpectError(t, source, get("", drivers.Paging{}, "next=a"), "the API says that there is more")
	apitest.ExpectError(t, source, get("", drivers.Paging{Token: `$headers["X-Nxt"]`}, "next=a", "p={{page_cursor}}"), "the API says that there is more")
	apitest.Expect(t, source, get("", drivers.Paging{FirstOnly: true}, "next=a"), "id bigint", "1")
	for _, none := range []string{"", "null", "0"} {
		apitest.Expect(t, source, get("", drivers.Paging{}, "next="+none), "id bigint", "1")
	}
}

func TestALinkToANextPageNeedsPaging(t *testing.T) {
	for _, first := range []string{`[{"id":1}]`, `[]`, "204"} {
		source := site(t, map[string]string{"/r": "<?p=2>; rel=next\n" + first})
		apitest.ExpectError(t, source, get("", drivers.Paging{}), "link_header = true")
		drivertest.MustRead(t, source, get("", drivers.Paging{FirstOnly: true}))
	}
}
