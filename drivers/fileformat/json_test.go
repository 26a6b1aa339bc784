package fileformat_test

import (
	"strings"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

func TestJSONInEachLayoutGivesOneTable(t *testing.T) {
	t.Parallel()
	const (
		first  = `{"id": 1, "code": "007", "big": 12345678901234567890, "price": 0.10, "day": "2024-03-04", "tags": {"b": [1.50], "a": null}, "never": null}`
		second = `{"code": "", "id": 2, "late": true, "price": 3, "day": null}`
	)
	want := lines(
		"id bigint|code text|big numeric|price numeric|day date|tags jsonb|late boolean",
		`1|"007"|12345678901234567890|0.10|2024-03-04|{"a": null, "b": [1.50]}|NULL`,
		`2|""|NULL|3|NULL|NULL|true`)
	for name, content := range map[string]string{
		"plain.jsonl":    first + "\n" + second + "\n",
		"windows.ndjson": "\ufeff\r\n" + first + "\r\n \r\n" + second,
		"array.json":     "\ufeff[\n" + first + ",\n" + second + "\n]\n",
		"sequence.json":  strings.ReplaceAll(first, ",", ",\n") + second,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantTable(t, want, options{}, file(name, content))
		})
	}
}

func TestJSONFieldsAreWidenedAcrossFiles(t *testing.T) {
	t.Parallel()
	want := lines("a text|b jsonb|c numeric|userName text|username text", `"2024-01-02T03:04:05Z"|1|1|"x"|"y"`, `"7"|[2]|1.5|NULL|"z"`)
	wantTable(t, want, options{},
		file("a.jsonl", `{"a": "2024-01-02T03:04:05Z", "b": 1, "c": 1, "userName": "x", "username": "y"}`),
		file("b.json", `[{"a": 7, "b": [2], "C": 1.5, "username": "z"}]`), file("c.json", "[]"), file("d.jsonl", ""))

	got, err := load(t, options{}, []drivers.Column{{Name: "a", Type: pgcopy.Float8}, {Name: "b", Type: pgcopy.Int4}}, file("a.jsonl", `{"a": 7, "b": null}`))
	if err != nil || got.table != "a double precision|b integer\n7|NULL" {
		t.Errorf("got error %v and\n%s", err, got.table)
	}
}

func TestAJSONFieldWithAnEmptyNameIsLoaded(t *testing.T) {
	t.Parallel()
	wantTable(t, "_unnamed bigint\n1", options{}, file("a.jsonl", `{"": 1}`))
}

func TestABadLineOfJSONIsABadRow(t *testing.T) {
	t.Parallel()
	for line, reason := range map[string]string{
		`{"n": "x", "other": tru}`: "not valid JSON",
		`{"n": "x"`:                "cut short",
		`[1]`:                      "not a JSON object",
		`{"n": 5} {"n": 6}`:        "has more",
	} {
		got := wantTable(t, "n bigint\n1\n!NULL\n2", options{}, file("a.jsonl", "{\"n\": 1}\n\n"+line+"\n{\"n\": 2}"))
		wantWords(t, got.bad[0].Reason, reason, `"a.jsonl", line 3`)
		if got.bad[0].Value != line || !got.bad[0].Unmendable {
			t.Errorf("got %+v", got.bad[0])
		}
	}
}

func TestJSONThatCannotBeReadNamesItsLine(t *testing.T) {
	t.Parallel()
	_ = wantError(t, options{}, file("a.json", "[\n{\"n\": 1},\n{\"n\":\n x}\n]"), "line 4", "not valid JSON")
	_ = wantError(t, options{}, file("a.json", "[\n{\"n\": 1},\n{\"n\": 2}"), "line 3", "cut short")
	_ = wantError(t, options{}, file("a.jsonl", "[{\"n\": 1}]"), "line 1", "format.type")

	latin := file("a.json", "[{\"s\": \"a\"},\n{\n\"s\": \"\xf6\"}]")
	got := wantTable(t, "s text\n\"a\"\n!NULL", options{}, latin)
	wantWords(t, got.bad[0].Reason, "line 2", "format.encoding")
	wantTable(t, "s text\n\"a\"\n\"ö\"", options{Encoding: "latin1"}, latin)
}
