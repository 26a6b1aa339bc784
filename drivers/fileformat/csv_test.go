package fileformat_test

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

type options = fileformat.Options

func TestATypeIsChosenOnlyIfItHoldsEveryValue(t *testing.T) {
	t.Parallel()
	// Each case has the values of a column, and then its type and what is loaded.
	for values, want := range map[string]string{
		`1|-20|0`:    `bigint|1|-20|0`,
		`1|007`:      `text|"1"|"007"`,
		`1|+4930123`: `text|"1"|"+4930123"`,
		`9223372036854775807|-9223372036854775808`: `bigint|9223372036854775807|-9223372036854775808`,
		`1|9223372036854775808`:                    `numeric|1|9223372036854775808`,
		`12345678901234567890`:                     `numeric|12345678901234567890`,
		`0.10|3|.5|-1.250`:                         `numeric|0.10|3|0.5|-1.250`,
		`1.250|3.125`:                              `numeric|1.250|3.125`,
		`1e-07|1.5E3|NaN`:                          `numeric|0.0000001|1500|NaN`,
		`(1.50)|2.5-|−3|-inf`:                      `numeric|-1.50|-2.5|-3|-Infinity`,
		`−3|4`:                                     `bigint|-3|4`,
		`(1)|2`:                                    `text|"(1)"|"2"`,
		`nan|inf`:                                  `text|"nan"|"inf"`,
		`-NaN|1`:                                   `text|"-NaN"|"1"`,
		`12E3|1`:                                   `text|"12E3"|"1"`,
		`1.|2.`:                                    `text|"1."|"2."`,
		`00.5`:                                     `text|"00.5"`,
		`-|1`:                                      `text|"-"|"1"`,
		` 1|2 | `:                                  `bigint|1|2|NULL`,
		` a | `:                                    `text|" a "|" "`,
		`"1,234.50"|7|"1,000"`:                     `numeric|1234.50|7|1000`,
		`192.168.100.200`:                          `text|"192.168.100.200"`,
		`555 123 456`:                              `text|"555 123 456"`,
		`"1"|""`:                                   `bigint|1|NULL`,
		`1|""|`:                                    `text|"1"|""|NULL`,
		`a|""|`:                                    `text|"a"|""|NULL`,
		`|`:                                        `text|NULL|NULL`,
		"\"a\r\nb\"|\"c\nd\"|\"e\"\"f\"|5\" disk": `text|"a\r\nb"|"c\nd"|"e\"f"|"5\" disk"`,
		`true|FALSE|t`:                           `boolean|true|false|true`,
		`t|f`:                                    `boolean|true|false`,
		`f|f`:                                    `text|"f"|"f"`,
		`true|1`:                                 `text|"true"|"1"`,
		`2024-02-29|`:                            `date|2024-02-29|NULL`,
		`2023-02-29`:                             `text|"2023-02-29"`,
		`0000-00-00`:                             `text|"0000-00-00"`,
		`2024.1.3|1.2.24`:                        `text|"2024.1.3"|"1.2.24"`,
		`13/01/2024|01/13/2024`:                  `text|"13/01/2024"|"01/13/2024"`,
		`01/01/2024`:                             `date|2024-01-01`,
		`2024-01-02|2024-01-02T03:04:05.678`:     `timestamp|2024-01-02 00:00:00|2024-01-02 03:04:05.678`,
		`1/13/2024 12:05 AM|1/2/2024 1:05:09 pm`: `timestamp|2024-01-13 00:05:00|2024-01-02 13:05:09`,
		`2024-01-02 03:04:05.123456000`:          `timestamp|2024-01-02 03:04:05.123456`,
		`2024-01-02 03:04:05.1234567`:            `text|"2024-01-02 03:04:05.1234567"`,
		`2024-01-02 24:00:00`:                    `text|"2024-01-02 24:00:00"`,
		`2024-01-02T03:04Z|2024-01-02 03:04-05:30`: `timestamptz|2024-01-02 03:04:00+00|2024-01-02 08:34:00+00`,
		`2024-01-02T03:04Z|2024-01-02 03:04`:       `text|"2024-01-02T03:04Z"|"2024-01-02 03:04"`,
		`2024-01-02 03:04 CET`:                     `text|"2024-01-02 03:04 CET"`,
		`09:30:00|1:02 PM`:                         `time|09:30:00|13:02:00`,
		`16:10`:                                    `text|"16:10"`,
	} {
		t.Run(values, func(t *testing.T) {
			t.Parallel()
			content := "k,v\nx," + strings.ReplaceAll(values, "|", "\nx,")
			wantTable(t, "k text|v "+strings.ReplaceAll(want, "|", "\n\"x\"|"), options{Units: new(false)}, file("a.csv", content))
		})
	}
}

func TestTheLastRowCounts(t *testing.T) {
	t.Parallel()
	got, err := load(t, options{}, nil, file("a.csv", "n,m\n"+strings.Repeat("12345,\"1\"\n", 60_000)+"007,1.5"))
	if err != nil || !strings.HasPrefix(got.table, "n text|m numeric\n") || !strings.HasSuffix(got.table, "\n\"007\"|1.5") || strings.Count(got.table, "\n") != 60_001 {
		t.Fatalf("got error %v, or the wrong rows", err)
	}
}

const (
	cleanCSV   = "id,name,price,day\n1,Größe,1234.50,2024-03-04\n2,\"b, c\",0.10,2024-03-25\n"
	cleanTable = "id bigint|name text|price numeric|day date\n1|\"Größe\"|1234.50|2024-03-04\n2|\"b, c\"|0.10|2024-03-25"
)

func TestAFileAsPeopleSaveItGivesTheCleanTable(t *testing.T) {
	t.Parallel()
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanCSV)
	const german = "id;name;price;day\r\n1;Größe;1.234,50;04.03.2024\r\n2;b, c;0,10;25.03.2024\r\n"
	for name, content := range map[string]string{
		"clean":                    cleanCSV,
		"no last line ending":      strings.TrimSpace(cleanCSV),
		"CRLF":                     replace("\n", "\r\n"),
		"CR":                       replace("\n", "\r"),
		"CRCRLF":                   replace("\n", "\r\r\n"),
		"byte-order mark":          "\ufeff" + cleanCSV,
		"UTF-16":                   utf16,
		"blank rows":               "\n\n" + replace("\n", "\n\n,,,\n  \n"),
		"title":                    "Prices\n" + cleanCSV,
		"title with a comma":       "Prices, March\n" + cleanCSV,
		"padded title":             "Prices,,,\n,,,\n" + cleanCSV,
		"facts above":              "Account:,4711,,\nExported:,2024-03-26,,\n\n" + cleanCSV,
		"comments above":           "# one\n# two\n" + cleanCSV,
		"semicolons":               german,
		"semicolons and title":     "\ufeffPreise, März\r\n\r\n" + german,
		"hint for Excel":           "sep=;\r\n" + german,
		"tabs":                     replace(", ", ", ", ",", "\t"),
		"bars":                     replace(", ", ", ", ",", "|"),
		"spaces after commas":      replace(", ", ", ", ",", ", "),
		"comma after each line":    replace("\n", ",\n"),
		"comma after each row":     replace("day\n", "day\n", "\n", ",\n"),
		"comma after the header":   replace("day\n", "day,\n"),
		"header repeated":          replace("\n2,", "\nid,name,price,day\n2,"),
		"all quoted":               `"id","name","price","day"` + "\n" + `"1","Größe","1,234.50","2024-03-04"` + "\n" + `"2","b, c","0.10","2024-03-25"`,
		"spaces around names":      replace("id,name,", " id ,name ,"),
		"month first":              replace("2024-03-04", "3/4/2024", "2024-03-25", "3/25/2024"),
		"day first":                replace("2024-03-04", "04-03-2024", "2024-03-25", "25-03-2024"),
		"year first with slashes":  replace("2024-03-", "2024/03/"),
		"names of months":          replace("2024-03-04", "04-MAR-2024", "2024-03-25", `"March 25, 2024"`),
		"spaces between thousands": strings.Replace(german, "1.234", "1\u00a0234", 1),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantTable(t, cleanTable, options{}, file("a.CSV", content))
		})
	}
}

func TestHeaders(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"a,A,,a,a_2\n1,2,3,4,5":      "a bigint|A_3 bigint|column_3 bigint|a_4 bigint|a_2 bigint\n1|2|3|4|5",
		",value\n0,x\n1,y":           "column_1 bigint|value text\n0|\"x\"\n1|\"y\"",
		"a,b,\nx,y,z\nu,v,w":         "a text|b text|column_3 text\n\"x\"|\"y\"|\"z\"\n\"u\"|\"v\"|\"w\"",
		"a,b\n":                      "a text|b text",
		"":                           "",
		"\n\n":                       "",
		"a\n1\n\n2":                  "a bigint\n1\n2",
		"id,tags\n1,a|b\n2,c|d":      "id bigint|tags text\n1|\"a|b\"\n2|\"c|d\"",
		"People\n\nname,town\nA,Rom": "name text|town text\n\"A\"|\"Rom\"",
		"\"a\nb\",c\n1,2":            "a\nb bigint|c bigint\n1|2",
	} {
		t.Run(content, func(t *testing.T) {
			t.Parallel()
			wantTable(t, want, options{}, file("a.csv", content))
		})
	}
}

func TestTwoReadingsAreNeverGuessedAt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		content, place, key string
		settled             options
		want                string
	}{
		{"k,d\nx,01/01/2024\nx,03/04/2024", "line 3", "format.date_format", options{DateFormat: "%d/%m/%Y"}, "k text|d date\n\"x\"|2024-01-01\n\"x\"|2024-04-03"},
		{"d\n03.04.2024 10:30", "line 2", `"%d.%m.%Y" or "%m.%d.%Y"`, options{DateFormat: "%m.%d.%Y"}, "d timestamp\n2024-03-04 10:30:00"},
		{"d\n25/03/24", "line 2", "format.date_format", options{DateFormat: "%d/%m/%y"}, "d date\n2024-03-25"},
		{"d\n03/04/2024", "line 2", "format.date_format", options{DateFormat: "%Y-%m-%d"}, "d text\n\"03/04/2024\""},
		{"k;n\nx;7\nx;1.234", "line 3", "format.decimal", options{Decimal: ","}, "k text|n bigint\n\"x\"|7\n\"x\"|1234"},
		{"k;n\nx;1,234", "line 2", "format.decimal", options{Decimal: ","}, "k text|n numeric\n\"x\"|1.234"},
		{"k,n\nx,\"1,234,567\"", "line 2", "format.decimal", options{Decimal: "."}, "k text|n bigint\n\"x\"|1234567"},
		{"k,n\nx,\"1,5\"", "line 2", "format.decimal", options{Decimal: "."}, "k text|n text\n\"x\"|\"1,5\""},
		{"1,x\n2,y", "line 1", "format.header", options{Header: fileformat.NoHeader}, "column_1 bigint|column_2 text\n1|\"x\"\n2|\"y\""},
		{"land,2024\nx,5", "line 1", "format.header", options{Header: 1}, "land text|2024 bigint\n\"x\"|5"},
		{"People\nname,town\nA,Rom", "line 2", "format.header", options{Header: 2}, "name text|town text\n\"A\"|\"Rom\""},
		{"a,b,c,\nx,y,1,\nx,,,\n\ne,f,g,h\nx,y,2,z\nx,y,3,z", "line 5", "format.header", options{Header: 5}, "e text|f text|g bigint|h text\n\"x\"|\"y\"|2|\"z\"\n\"x\"|\"y\"|3|\"z\""},
		{"n\n1\n2\n\na,b", "line 5", "format.delimiter", options{Delimiter: ";"}, "n text\n\"1\"\n\"2\"\n\"a,b\""},
		{"tags\na|b\nc|d", "line 2", "format.delimiter", options{Delimiter: ","}, "tags text\n\"a|b\"\n\"c|d\""},
		{"a;b,c\nx;1,5", "line 1", "format.delimiter", options{Delimiter: ";"}, "a text|b,c numeric\n\"x\"|1.5"},
		{"Gr\xf6\xdfe\n\x80", "line 1", "format.encoding", options{Encoding: "windows-1252"}, "Größe text\n\"€\""},
		{"a\x00\n\x001\x00", "line 1", "format.encoding", options{Encoding: "utf-16le"}, "a bigint\n1"},
		{"a,b\n1,\"x\n2,y", "line 2", "format.quote", options{Quote: new("")}, "a bigint|b text\n1|\"\\\"x\"\n2|\"y\""},
	} {
		t.Run(c.content, func(t *testing.T) {
			t.Parallel()
			_ = wantError(t, options{}, file("a.csv", c.content), c.place, c.key)
			wantTable(t, c.want, c.settled, file("a.csv", c.content))
		})
	}
}

func TestOneColumnSettlesAnother(t *testing.T) {
	t.Parallel()
	got := wantTable(t, "a date|b date|c numeric|d numeric\n2024-03-25|2024-04-03|1.5|1.234", options{}, file("a.csv", "T\na;b;c;d\n25/03/2024;03/04/2024;1,5;1,234"))
	if dialect := got.surveys[0].Parts[0].Dialect.String(); dialect != `csv, delimiter ";", header on line 2, decimal ",", dates day first` {
		t.Error(dialect)
	}
	wantTable(t, "a numeric|b bigint\n1234.5|12000", options{}, file("a.csv", "a;b\n1.234,5;12.000"))
}

func TestFormatKeys(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		options
		content, want string
	}{
		{options{Null: []string{"NA", `\N`}}, "a,b,c\nNA,\"NA\",\"NA\"\n1,NA,x\n\\N,,y", "a bigint|b text|c text\nNULL|\"NA\"|NULL\n1|NULL|\"x\"\nNULL|NULL|\"y\""},
		{options{Null: []string{""}}, "a,b\nx,\"\"", "a text|b text\n\"x\"|NULL"},
		{options{Escape: `\`}, "a\n" + `"x\"y\\z\n"`, "a text\n" + `"x\"y\\z\\n"`},
		{options{Quote: new("'")}, "a,b\n'x,''y',\"", "a text|b text\n\"x,'y\"|\"\\\"\""},
		{options{TextColumns: []string{"A", "b"}}, "a;b;c\n03/04/2024;1,50;1,50", "a text|b text|c numeric\n\"03/04/2024\"|\"1,50\"|1.50"},
		{options{Delimiter: " "}, "a b\n1 \"x y\"", "a bigint|b text\n1|\"x y\""},
		{options{Header: 3}, "a \"title\n\"open\na,b\n1,2", "a bigint|b bigint\n1|2"},
		{options{DateFormat: "%Y%m%d"}, "a,b,c\n20240301,20240230,2024-03-01", "a date|b bigint|c date\n2024-03-01|20240230|2024-03-01"},
		{options{DateFormat: "%d/%m/%Y %Hh%M"}, "a,b\n1/2/2024 10h30,01/02/2024", "a timestamp|b date\n2024-02-01 10:30:00|2024-02-01"},
		{options{DateFormat: "%d/%m/%Y"}, "a,b\n31/04/2024,1/2/24", "a text|b text\n\"31/04/2024\"|\"1/2/24\""},
	} {
		t.Run(c.content, func(t *testing.T) {
			t.Parallel()
			wantTable(t, c.want, c.options, file("a.csv", c.content))
		})
	}
}

func TestABadRowIsABadValueWithItsFileAndLine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		row, want, key, lastValue string
		unmendable                bool
	}{
		{"3,Smith, John", `!3|!"Smith"`, "format.delimiter", "Smith, John", true},
		{"3,x,", `!3|!"x"`, "format.delimiter", "x,", true},
		{"Total", `!NULL|!NULL`, "format.delimiter", "", false},
		{`3,"a"b`, `!3|!"\"a\"b"`, "format.escape", `"a"b`, true},
		{"3,Gr\xf6\xdfe", `3|!NULL`, "format.encoding", "Gr\xf6\xdfe", false},
		{"3,a\x00b", `3|!"ab"`, "NUL", "a\x00b", false},
	} {
		t.Run(c.row, func(t *testing.T) {
			t.Parallel()
			got := wantTable(t, lines("id bigint|name text", `1|"a\nb"`, c.want, `4|"d"`), options{}, file("a.csv", "id,name\n1,\"a\nb\"\n\n"+c.row+"\n4,d\n"))
			last := got.bad[len(got.bad)-1]
			wantWords(t, last.Reason, `"a.csv"`, "line 5", c.key)
			if last.Value != c.lastValue || last.Unmendable != c.unmendable {
				t.Errorf("got %+v", last)
			}
		})
	}
}

func TestBytesThatTheEncodingLacksAreABadValue(t *testing.T) {
	t.Parallel()
	got := wantTable(t, "s text\n\"あ\"\n!NULL", options{Encoding: "shift_jis"}, file("a.csv", "s\n\x82\xa0\na\xffb"))
	wantWords(t, got.bad[0].Reason, "line 3", "format.encoding")
	wantTable(t, "s text\n\"\ufffd\"", options{Encoding: "utf-16be"}, file("a.csv", "\x00s\x00\n\xff\xfd"))
}

func TestPrivateValuesAreNotShown(t *testing.T) {
	t.Parallel()
	private := options{Private: true}
	if err := wantError(t, private, file("a.csv", "born\n03/04/1980"), "line 2"); strings.Contains(err.Error(), "1980") {
		t.Error(err)
	}
	got := wantTable(t, lines("id bigint|secret text|town text", `1|"s"|"t"`, "!2|!NULL|!NULL"), private, file("a.csv", "id,secret,town\n1,s,t\n2,hush,hush,t"))
	wantTable(t, "id text|secret text\n\"a\"|\"s\"\n!NULL|!NULL", private, file("a.csv", "id,secret\na,s\n\"b\"c,hush"))
	for _, bad := range got.bad {
		if bad.Value != drivers.NotShown {
			t.Errorf("got %+v", bad)
		}
	}
}

func TestWhatEncodingCSVWritesIsReadBack(t *testing.T) {
	t.Parallel()
	// The filler moves the end of the scanner's first window into the rows.
	const window = 256 << 10
	rapid.Check(t, func(r *rapid.T) {
		field := rapid.StringOfN(rapid.RuneFrom([]rune("x,\"\r\n é")), 0, 5, -1)
		filler := strings.Repeat("x", window-rapid.IntRange(8, 40).Draw(r, "gap"))
		records := append([][]string{{"a", "b", "c"}, {filler, "x", "x"}}, rapid.SliceOfN(rapid.SliceOfN(field, 3, 3), 1, 6).Draw(r, "records")...)
		var content strings.Builder
		must(0, csv.NewWriter(&content).WriteAll(records))

		want := [][]string{records[1]}
		for _, record := range records[2:] {
			if strings.Trim(strings.Join(record, ""), " ") != "" {
				want = append(want, record)
			}
		}
		survey := must(fileformat.NewSurvey(t.Context(), file("a.csv", content.String()), options{}))
		var got [][]string
		rows := fileformat.Read(t.Context(), must(fileformat.Combine(nil, survey)), "", survey)
		defer rows.Close()
		for err := error(nil); err == nil; {
			var b pgcopy.Buffer
			err = rows.Next(&b)
			for i := range b.Len() {
				got = append(got, []string{string(b.Row(i).Field(0)), string(b.Row(i).Field(1)), string(b.Row(i).Field(2))})
			}
		}
		if !slices.EqualFunc(got, want, slices.Equal) {
			r.Fatalf("got %q, want %q", got[1:], want[1:])
		}
	})
}
