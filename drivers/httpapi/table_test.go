package httpapi_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/httpapi/apitest"
)

func TestAProgramSeesCSVFieldsAsTheyAreWritten(t *testing.T) {
	source := answering(t, "text/csv", "a,b,c\nTRUE,\"1,234.50\",03/04/2026\nfalse,,x\n")
	for records, want := range map[string][]string{
		`.`:                                  {"a text|b text|c text", "TRUE|1,234.50|03/04/2026", "false|NULL|x"},
		`.[] | {a: .b, b: .a}`:               {"a text|b text", "1,234.50|TRUE", "NULL|false"},
		`.[] | {a: (.a == "TRUE")}`:          {"a boolean", "t", "f"},
		`.[] | with_entries(.value |= type)`: {"a text|b text|c text", "string|string|string", "string|null|string"},
		`sort_by(.b) | .[0] | {c}`:           {"c text", "x"},
		`{n: length, c: .[-1].c}`:            {"c text|n bigint", "x|2"},
	} {
		query := get(records, drivers.Paging{})
		apitest.Expect(t, source, query, want...)
		query.Known = drivertest.MustRead(t, source, query).Columns
		apitest.Expect(t, source, query, want...)
	}
	query := get(".[] | {b}", drivers.Paging{})
	query.Format = fileformat.Options{Decimal: "."}
	apitest.ExpectError(t, source, query, "format.decimal: has no effect with records")
	query.Format = fileformat.Options{DateFormat: "%d/%m/%Y"}
	apitest.ExpectError(t, source, query, "format.date_format: has no effect with records")
}

func TestAProgramIsGivenEveryRowOfALongCSVReply(t *testing.T) {
	source := answering(t, "text/csv", "a,b\n"+strings.Repeat("x,"+strings.Repeat("y", 500)+"\n", 5000)+"last,z\n")
	apitest.Expect(t, source, get(`{n: ([.[] | 1] | add), a: .[-1].a}`, drivers.Paging{}), "a text|n bigint", "last|5001")
}

func TestAProgramRefusesCSVThatItCannotBeGiven(t *testing.T) {
	source := answering(t, "text/csv", "id,name\n1,a\x00\n2,b\n3,c,d\n")
	apitest.ExpectError(t, source, get(".[] | {id}", drivers.Paging{}), "line 4")
	apitest.ExpectError(t, source, get("", drivers.Paging{Token: ".[-1].id"}, "p={{page_cursor}}"), "line 4")
	source = answering(t, "text/csv", "id,"+strings.Repeat("n", 20_000)+"\n"+strings.Repeat("1,2\n", 20_000))
	apitest.ExpectError(t, source, get(".[] | {id}", drivers.Paging{}), "more than 256 MiB")
}

func TestACSVColumnWithNaNIsNumeric(t *testing.T) {
	apitest.Expect(t, answering(t, "text/csv", "id,n\n1,1.50\n2,NaN\n3,-Infinity\n"), get("", drivers.Paging{}), "id bigint|n numeric", "1|1.50", "2|NaN", "3|-Infinity")
}

func TestACSVReplysKeyHasItsCursorType(t *testing.T) {
	source := answering(t, "text/csv", "at,code\n25/03/2026 10:00,1.0e2\n")
	for _, c := range []struct {
		key          string
		kind         drivers.CursorType
		columns, row string
	}{
		{"AT", drivers.CursorTimestamp, "at timestamp with time zone|code numeric", "2026-03-25 10:00:00Z|100"},
		{"code", drivers.CursorText, "at timestamp without time zone|code text", "2026-03-25 10:00:00|1.0e2"},
	} {
		query := get("", drivers.Paging{})
		query.Key, query.CursorType = c.key, c.kind
		query.Known = drivertest.MustRead(t, source, query).Columns
		apitest.Expect(t, source, query, c.columns, c.row)
	}
}

func TestRecordsComeInCSVOrInJSONButNotInBoth(t *testing.T) {
	pages := map[string]string{"1": "id,ok\n1,true\n", "2": `[{"id": 2, "ok": true}]`, "3": "id,ok\n3,true\n", "4": "[]"}
	source := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/csv")
		_, _ = io.WriteString(w, pages[r.FormValue("p")])
	}))
	for _, records := range []string{"", ".[] | {id}"} {
		for _, first := range []string{"p=1", "p=2"} {
			apitest.ExpectError(t, source, get(records, drivers.Paging{Page: "p"}, first), "ask for one format")
		}
	}
	apitest.Expect(t, source, get("", drivers.Paging{Page: "p"}, "p=3"), "id bigint|ok boolean", "3|t")
}

func TestACSVReplysPrimaryKeyKeepsItsSpellings(t *testing.T) {
	query := get("", drivers.Paging{})
	query.Identifies = func(column string, _ []drivers.Column) bool { return column == "id" }
	apitest.Expect(t, answering(t, "text/csv", "id,n\n1.10,1.10\n1.1,1.1\n"), query, "id text|n numeric", "1.10|1.10", "1.1|1.1")
}

func TestARowOfUnitsIsInDoubtWithOrWithoutAProgram(t *testing.T) {
	source := answering(t, "text/csv", "mass,price\nkg,EUR\n2,6\n")
	apitest.ExpectError(t, source, get("", drivers.Paging{}), "format.units")
	query := get(".[] | {mass}", drivers.Paging{})
	apitest.ExpectError(t, source, query, "format.units")
	query.Format = fileformat.Options{Units: new(true)}
	apitest.Expect(t, source, query, "mass text", "2")
}

func TestTheRepliesOfOneReadAgreeOnTheOrderOfDayAndMonth(t *testing.T) {
	pages := map[string]string{"1": "id,day\n1,25/03/2026\n2,03/04/2026\n", "2": "id,day\n3,2026-01-02\n", "3": "id,day\n4,03/25/2026\n5,03/04/2026\n"}
	source := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/csv")
		_, _ = io.WriteString(w, pages[r.FormValue("p")])
	}))
	query := get("", drivers.Paging{Page: "p"})
	apitest.ExpectError(t, source, query, "page 3: its dates are written month first, but those of page 1 are written day first; set format.date_format")
	query.Format = fileformat.Options{DateFormat: "%d/%m/%Y"}
	apitest.Expect(t, source, query, "id bigint|day text", "1|25/03/2026", "2|03/04/2026", "3|2026-01-02", "4|03/25/2026", "5|03/04/2026")
}

func TestABlankRowLeavesTheOffsetInDoubt(t *testing.T) {
	read := func(first string) drivers.Source {
		return open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/csv")
			if r.FormValue("o") == "0" {
				_, _ = io.WriteString(w, first)
			}
		}))
	}
	query := get("", drivers.Paging{Offset: "o"})
	for _, first := range []string{"id,name\n1,a\n,\n3,c\n", "name\na\n\nc\n"} {
		apitest.ExpectError(t, read(first), query, "the next offset is not known")
	}
	apitest.Expect(t, read("id,name\n1,a\n\n"), query, "id bigint|name text", "1|a")
}
