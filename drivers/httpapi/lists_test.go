package httpapi_test

import (
	"strings"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/httpapi/apitest"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// laterRefresh is a query of a dataset that has loaded a column named id before.
func laterRefresh(records string) drivers.Query {
	query := get(records, drivers.Paging{})
	query.Known = []drivers.Column{{Name: "id", Type: pgcopy.Int8}}
	return query
}

func TestAnObjectWithoutRecordsIsNoListHoweverItIsReached(t *testing.T) {
	for _, records := range []string{
		`.d[]`, `.d as $d | $d[]`, `. as $r | $r.d[]`, `. as {d: $d} | $d | map(.)`, `.a[], .d[]`, `[.a[]] + [.d[]]`, `(.a, .d)[]`, `def rows: .d[]; rows`,
		`.d[] | {id}`, `.d[] | select(.paid)`, `getpath(["d"])[]`, `[.][].d[]`, `.d | flatten`, `foreach .d[] as $r (0; $r)`, `. as $r | {id: $r.d[].id} | select(.id)`,
	} {
		for _, list := range []string{`{}`, `{"meta":{"count":0}}`} {
			t.Run(records+list, func(t *testing.T) {
				apitest.ExpectError(t, site(t, map[string]string{"/r": `{"a":[{"id":1}],"d":` + list + `}`}), laterRefresh(records), "finds no list of records")
			})
		}
	}
}

func TestAnEnvelopeIsNotTakenForRecords(t *testing.T) {
	for _, c := range []struct{ records, envelope, words string }{
		{`.d`, `{"error":"quota exceeded"}`, "no record on this page is like"},
		{`.d`, `{"meta":{"count":0}}`, "no record on this page is like"},
		{`.d`, `{"id":"r1","error":"quota"}`, "no record on this page is like"},
		{`.d[]`, `{"items":[],"warnings":[]}`, "finds no list of records"},
		{`.d[] | {id}`, `{"items":null}`, "finds no list of records"},
		{`.d[]`, `{"items":[]}`, "finds no list of records"},
		{`.d[]`, `{"request":{"id":7},"items":[]}`, "finds no list of records"},
		{`.d[]`, `{"error":{"id":"E42","message":"quota"},"request":{"id":"r1"}}`, "reports an error"},
	} {
		t.Run(c.records+c.envelope, func(t *testing.T) {
			apitest.ExpectError(t, site(t, map[string]string{"/r": `{"d":` + c.envelope + `}`}), laterRefresh(c.records), c.words)
		})
	}
}

func TestAnObjectMayHoldRecordsOrFields(t *testing.T) {
	for _, c := range []struct {
		records, list string
		rows          int
	}{
		{`.d[]`, `{"k":{"id":1}}`, 1},
		{`.d[]`, `{"error":{"id":1},"warning":{"id":2}}`, 2},
		{`.d`, `{"id":1}`, 1},
		{`.d | {new} + .`, `{"new":1}`, 1},
		{`.d[][]`, `{"monday":[],"tuesday":[{"id":1}]}`, 1},
		{`.d | to_entries[].value[]`, `{"monday":[],"tuesday":[]}`, 0},
		{`.d[] | {id: .uid}`, `{"k":{"uid":1}}`, 1},
		{`.d[][]`, `{"monday":{"k":{"id":1}}}`, 1},
		{`.d | to_entries[].value`, `{"k":{"id":1},"n":{"new":1}}`, 2},
		{`.d[] | select(. > 5) | {id: .}`, `{"a":1,"b":2}`, 0},
		{`.d | with_entries(select(.value.id > 5))[]`, `{"k":{"id":1}}`, 0},
		{`(.d // {})[]`, `null`, 0},
		{`. as $r | $r.d[]?`, `{}`, 0},
		{`.d[] | {id, tags: [.tags[]]}`, `[{"id":1,"tags":{}}]`, 1},
		{`.d[] | select(any(.tags[]; . == 1))`, `[{"id":1,"tags":{}}]`, 0},
	} {
		t.Run(c.records, func(t *testing.T) {
			apitest.ExpectDistinct(t, site(t, map[string]string{"/r": `{"d":` + c.list + `}`}), laterRefresh(c.records), c.rows)
		})
	}
}

// refreshOf is a query of a dataset that has loaded those columns before.
func refreshOf(records, columns string) drivers.Query {
	query := get(records, drivers.Paging{})
	for name := range strings.FieldsSeq(columns) {
		query.Known = append(query.Known, drivers.Column{Name: name, Type: pgcopy.Text})
	}
	return query
}

func TestAnErrorNeverTakesThePlaceOfRecords(t *testing.T) {
	failures := []string{
		`{"error":"down"}`, `{"message":"rate limit exceeded"}`, `{"status":"error","message":"down"}`, `{"status":503,"message":"down"}`,
		`{"errorCode":"LIMIT","message":"x"}`, `{"fault":{"message":"down"}}`, `{"detail":"slow down"}`, `{"id":"r1","error":"quota"}`,
		`{"type":"about:blank","title":"Too many requests","status":429}`, `{"messages":[{"text":"down"}]}`,
	}
	for records, replies := range map[string][]string{
		"":                       {`[X]`},
		".":                      {`X`, `[X]`},
		".[]":                    {`X`, `[X]`},
		".d":                     {`X`, `{"d":X}`, `{"d":[X]}`},
		".d[]":                   {`X`, `{"d":X}`, `{"d":[X]}`, `{"d":[[X]]}`},
		".d[]?":                  {`X`, `{"d":X}`, `{"d":[X]}`},
		".d // []":               {`X`, `{"d":X}`, `{"d":[X]}`},
		".d.items[]?":            {`X`, `{"d":X}`},
		".d[0].rows":             {`{"d":[X]}`, `{"d":[{"rows":X}]}`},
		".d[].rows":              {`{"d":[X]}`, `{"d":[{"rows":X}]}`},
		".d[].rows[]?":           {`{"d":[X]}`, `{"d":[{"rows":X}]}`},
		".d[] | select(.name)":   {`{"d":X}`, `{"d":[X]}`},
		".d[] | {name, message}": {`{"d":X}`, `{"d":[X]}`},
		".d | map(.attributes)":  {`{"d":X}`, `{"d":[X]}`},
	} {
		for _, reply := range replies {
			for _, failure := range failures {
				body := strings.Replace(reply, "X", failure, 1)
				if result, err := drivertest.Read(t.Context(), site(t, map[string]string{"/r": body}), refreshOf(records, "id name status message type")); err == nil {
					t.Errorf("%s took %s for %d records", records, body, result.Len())
				}
			}
		}
	}
	for _, envelope := range []string{`{"items":[],"links":[{"rel":"self"}]}`, `{"items":[],"total":0}`, `{"id":"r1","items":[],"total":0}`, `[{}]`} {
		for _, records := range []string{".d", ".d[]", ".d // []"} {
			apitest.ExpectError(t, site(t, map[string]string{"/r": `{"d":` + envelope + `}`}), refreshOf(records, "id name"), "record")
		}
	}
}

func TestAnErrorOnALaterPageFailsTheRead(t *testing.T) {
	query := refreshOf(".d[]", "id name")
	query.Paging.NextURL = ".to"
	source := site(t, map[string]string{"/r": `{"d":[{"id":1}],"to":"?p=2"}`, "/r?p=2": `{"d":[{"error":"quota"}]}`})
	apitest.ExpectError(t, source, query, "page 2: no record on this page")
}

func TestUnusualResultsAreBelieved(t *testing.T) {
	const columns = "id name status message total city"
	for _, c := range []struct {
		records, columns, reply string
		rows                    int
	}{
		{".d[]", columns, `{"d":[{"id":1}]}`, 1},
		{".d[]", columns, `{"d":[{"ID":1,"deleted":true}]}`, 1},
		{".d[]", columns, `{"d":[{"id":1,"a":1,"b":2,"c":3}]}`, 1},
		{".d[]", columns, `{"d":[{"other":1},{"total":0}]}`, 2},
		{".d[]", columns, `{"d":[{"id":1,"status":"failed","message":"declined"}]}`, 1},
		{".d[]", columns, `{"d":[{"id":1,"name":"a","error":"declined"}]}`, 1},
		{".d[]", "code message", `{"d":[{"code":404,"message":"not found"}]}`, 1},
		{".d[] | {code, message}", "", `{"d":[{"code":404,"message":"not found"}]}`, 1},
		{".d", columns, `{"d":{"id":1,"name":"a","a":1,"b":2,"c":3}}`, 1},
		{".d[] | {uid} + .", columns, `{"d":[{"uid":1}]}`, 1},
		{".d[]", columns, `{"d":[],"message":"nothing new"}`, 0},
		{".d[]", columns, `{"d":[],"last_job":{"status":"failed"}}`, 0},
		{".d[]", columns, `204`, 0},
		{".d[]?", columns, `{"code":0,"msg":"done"}`, 0},
		{".d[]?", columns, `{"total":0}`, 0},
		{".d.items[]?", columns, `{"d":{"errors":[]}}`, 0},
		{`.d[] | select(.status == "paid")`, columns, `{"d":[{"id":1,"status":"failed"}]}`, 0},
		{`.d[] | select(.code < 400)`, "code message", `{"d":[{"code":404,"message":"not found"}]}`, 0},
		{".d[].refunds[]?", "amount", `{"d":[{"order":1,"status":"failed"},{"order":2}]}`, 0},
		{`if .data or .message == "none" then .data[]? else error(.message) end`, columns, `{"message":"none"}`, 0},
	} {
		t.Run(c.records+c.reply, func(t *testing.T) {
			apitest.ExpectDistinct(t, site(t, map[string]string{"/r": c.reply}), refreshOf(c.records, c.columns), c.rows)
		})
	}
}
