package fileformat_test

import (
	"errors"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

func TestColumnsAreMatchedByNameAddedAndWidened(t *testing.T) {
	t.Parallel()
	want := lines(
		"id bigint|code text|price numeric|at timestamp|later bigint|new boolean",
		`1|"1,50"|2|2024-01-02 00:00:00|NULL|NULL`,
		`2|"x"|2.5|2024-01-02 03:04:00|7|true`)
	wantTable(t, want, options{},
		file("a.csv", "id;code;price;at;later\n1;1,50;2;2024-01-02;"),
		file("b.tsv", "new\tPRICE\tcode\tid\tat\tlater\ntrue\t2.5\tx\t2\t2024-01-02 03:04\t7"))
}

func TestAKnownColumnKeepsItsTypeWhileThatHoldsTheValues(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		known       pgcopy.Type
		value, want string
	}{
		{pgcopy.Text, "1.50", "text\n\"1.50\""},
		{pgcopy.Text, "03/04/2024", "text\n\"03/04/2024\""},
		{pgcopy.Numeric, "7", "numeric\n7"},
		{pgcopy.Int8, "1.5", "numeric\n1.5"},
		{pgcopy.Int8, "007", "text\n\"007\""},
		{pgcopy.Int8, `""`, "bigint\nNULL"},
		{pgcopy.Int4, "7", "bigint\n7"},
		{pgcopy.Decimal(5, 2), "7.125", "numeric\n7.125"},
		{pgcopy.Float8, "7", "double precision\n7"},
		{pgcopy.Float8, "9007199254740993", "double precision\n!NULL"},
		{pgcopy.Bool, "f", "boolean\nfalse"},
		{pgcopy.Timestamp, "2024-01-02", "timestamp\n2024-01-02 00:00:00"},
		{pgcopy.Timestamptz, "2024-01-02", "text\n\"2024-01-02\""},
		{pgcopy.JSONB, "x", "jsonb\n\"x\""},
		{pgcopy.JSONB, "1.50", "jsonb\n1.50"},
	} {
		got, err := load(t, options{}, []drivers.Column{{Name: "V", Type: c.known}}, file("a.csv", "v\n"+c.value))
		if err != nil || got.table != "V "+c.want {
			t.Errorf("%s into %s: got error %v and %q", c.value, c.known, err, got.table)
		}
	}
}

func TestRowsCarryTheNameOfTheirFile(t *testing.T) {
	t.Parallel()
	got, err := load(t, options{}, nil, file("a.csv", "n,skipped\n1,x"), file("empty.csv", ""), file("in/b.csv", "n\n2"))
	if err != nil {
		t.Fatal(err)
	}
	table, _, err := render(fileformat.Read(t.Context(), []drivers.Column{{Name: "n", Type: pgcopy.Int8}}, "file", got.surveys...))
	if want := lines("n bigint|file text", `1|"a.csv"`, `2|"in/b.csv"`); err != nil || table != want {
		t.Errorf("got error %v and\n%s", err, table)
	}
}

func TestAFileIsReadToItsSize(t *testing.T) {
	t.Parallel()
	grown := file("a.csv", "n\n1\n2\n")
	grown.Size -= 2
	wantTable(t, "n bigint\n1", options{}, grown)

	shrunk := file("a.csv", "n\n1\n")
	shrunk.Size += 2
	if err := wantError(t, options{}, shrunk, "changed"); !drivers.IsRetryable(err) {
		t.Errorf("%v is not retryable", err)
	}
}

func TestOptionsAreChecked(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		key string
		options
	}{
		{"type", options{Type: "xls"}},
		{"delimiter", options{Delimiter: `\t`}},
		{"delimiter", options{Delimiter: `"`}},
		{"quote", options{Quote: new("«")}},
		{"escape", options{Quote: new(""), Escape: `\`}},
		{"header", options{Header: -2}},
		{"encoding", options{Encoding: "ansi"}},
		{"decimal", options{Decimal: "comma"}},
		{"date_format", options{DateFormat: "DD/MM/YYYY"}},
		{"date_format", options{DateFormat: "%d/%M/%Y"}},
		{"date_format", options{DateFormat: "%F %T %Z"}},
		{"sheet", options{Type: fileformat.CSV, Sheet: "a"}},
	} {
		if setting, ok := errors.AsType[*drivers.SettingError](c.Check()); !ok || setting.Key != "format."+c.key {
			t.Errorf("%+v: got %v", c.options, c.Check())
		}
	}
}
