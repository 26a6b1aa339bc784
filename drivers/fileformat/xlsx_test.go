package fileformat_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/drivers/fileformat"
)

// The styles of the test workbooks.
const (
	asDate      = ` s="1"`
	asTimestamp = ` s="2"`
	asTime      = ` s="3"`
	asDuration  = ` s="4"`
	asPostcode  = ` s="5"`
	asMoney     = ` s="6"`
	asDottedDay = ` s="7"`
)

// workbook is the parts of an XLSX file that tests vary.
type workbook struct {
	// properties are the attributes of workbookPr, and texts are the si elements.
	properties, texts string
	// calculation has the attributes of calcPr.
	calculation string
	// sheets have the attributes of each, and then its rows.
	sheets [][2]string
}

func (w workbook) file() fileformat.File {
	const relationType = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
	relation := func(id, kind, target string) string {
		return fmt.Sprintf(`<Relationship Id="%s" Type="%s%s" Target="%s"/>`, id, relationType, kind, target)
	}
	related := relation("a", "styles", "styles.xml") + relation("b", "sharedStrings", "/xl/sharedStrings.xml")
	var list string
	var parts []string
	for i, sheet := range w.sheets {
		id := fmt.Sprint("s", i)
		list += `<sheet ` + sheet[0] + ` sheetId="9" r:id="` + id + `"/>`
		related += relation(id, "worksheet", "worksheets/"+id+".xml")
		parts = append(parts, "xl/worksheets/"+id+".xml", `<?xml version="1.0"?><worksheet><sheetData>`+sheet[1]+`</sheetData></worksheet>`)
	}
	return file("a.xlsx", zipped(append(parts,
		"_rels/.rels", "<Relationships>"+relation("a", "officeDocument", "xl/workbook.xml")+"</Relationships>",
		"xl/_rels/workbook.xml.rels", "<Relationships>"+related+"</Relationships>",
		"xl/workbook.xml", `<workbook xmlns:r="r"><workbookPr `+w.properties+`/><sheets>`+list+`</sheets><calcPr `+w.calculation+`/></workbook>`,
		"xl/sharedStrings.xml", "<sst>"+w.texts+"</sst>",
		"xl/styles.xml", `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/>
			<numFmt numFmtId="165" formatCode="[Red][$USD-409]#,##0.00\ &quot;dms&quot;"/><numFmt numFmtId="166" formatCode="DD\.MM\.YYYY;@"/></numFmts>
			<cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="22"/><xf numFmtId="21"/><xf numFmtId="46"/>
			<xf numFmtId="164"/><xf numFmtId="165"/><xf numFmtId="166"/></cellXfs></styleSheet>`)...))
}

func oneSheet(rows ...string) workbook {
	return workbook{sheets: [][2]string{{`name="Data"`, strings.Join(rows, "")}}}
}

func row(cells ...string) string           { return "<row>" + strings.Join(cells, "") + "</row>" }
func cell(attributes, value string) string { return "<c" + attributes + "><v>" + value + "</v></c>" }
func text(value string) string             { return `<c t="inlineStr"><is><t>` + value + `</t></is></c>` }

func TestCellsAreExact(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		cell("", "123456789012345"):                        "bigint\n123456789012345",
		cell("", "1.23456789012345E+17"):                   "bigint\n123456789012345000",
		cell("", "12345678901234567890"):                   "numeric\n12345678901234567890",
		cell("", "4.3499999999999996"):                     "numeric\n4.35",
		cell("", "-0.123456789012345"):                     "numeric\n-0.123456789012345",
		cell("", "1.234"):                                  "numeric\n1.234",
		cell("", "1E-25"):                                  "numeric\n0.0000000000000000000000001",
		cell(asMoney, "45355.5"):                           "numeric\n45355.5",
		cell(asPostcode, "1067"):                           "text\n\"01067\"",
		cell(asDate, "45355"):                              "date\n2024-03-04",
		cell(asDottedDay, "45355"):                         "date\n2024-03-04",
		cell(asDate, "59"):                                 "date\n1900-02-28",
		cell(asDate, "61"):                                 "date\n1900-03-01",
		cell(asDate, "60"):                                 "text\n!NULL",
		cell(asDate, "1E+300"):                             "text\n!NULL",
		cell(asDate, "45355.25"):                           "timestamp\n2024-03-04 06:00:00",
		cell(asTimestamp, "45355.999988425923"):            "timestamp\n2024-03-04 23:59:59",
		cell(asTimestamp, "45355"):                         "timestamp\n2024-03-04 00:00:00",
		cell(asTime, "0.52426504629629633"):                "time\n12:34:56.5",
		cell(asDuration, "1.5"):                            "text\n\"36:00:00\"",
		cell(` t="d"`, "2024-03-04T05:06:07"):              "timestamp\n2024-03-04 05:06:07",
		cell(` t="b"`, "0"):                                "boolean\nfalse",
		text("007"):                                        "text\n\"007\"",
		text("42"):                                         "bigint\n42",
		text("a_x000D_\n&lt;_x005F_x000D_ "):               "text\n\"a\\r\\n<_x000D_ \"",
		cell(` t="s"`, "1"):                                "text\n\"bold plain\"",
		`<c><f>A1*2</f><v>14</v></c>`:                      "bigint\n14",
		`<c t="str"><f>A1&amp;"x"</f><v>7x</v></c>`:        "text\n\"7x\"",
		`<c><f>A1*2</f><v/></c>`:                           "text\n!NULL",
		`<c t="e"><f>1/0</f><v>#DIV/0!</v></c>`:            "text\n!NULL",
		`<x:c xmlns:x="x" r="A2" t="n"><x:v>5</x:v></x:c>`: "bigint\n5",
	} {
		t.Run(content, func(t *testing.T) {
			t.Parallel()
			book := oneSheet(row(text("v")), row(content))
			book.texts = `<si><t/></si><si><r><rPr><b/></rPr><t>bold</t></r><r><t xml:space="preserve"> plain</t></r><rPh><t>guide</t></rPh></si>`
			wantTable(t, "v "+want, options{}, book.file())
		})
	}
}

func TestAZeroThatStandsInForAResultIsABadValue(t *testing.T) {
	t.Parallel()
	formula := func(result string) string { return "<c><f>A1</f><v>" + result + "</v></c>" }
	book := oneSheet(row(text("n"), text("total")), row(cell("", "0"), formula("0")))
	wantTable(t, lines("n bigint|total bigint", "0|0"), options{}, book.file())
	book.calculation = `fullCalcOnLoad="1"`
	wantTable(t, lines("n bigint|total text", "0|!NULL"), options{}, book.file())

	t.Log("a program may have saved only the results that it was given")
	book.sheets[0][1] += row(cell("", "1"), formula("7"))
	mixed := wantTable(t, lines("n bigint|total bigint", "0|!NULL", "1|7"), options{}, book.file())
	wantWords(t, mixed.bad[0].Reason, "a.xlsx", "line 2", "format.trust_zeros")
	wantTable(t, lines("n bigint|total bigint", "0|0", "1|7"), options{TrustZeros: true}, book.file())

	t.Log("so may one that leaves the calculation to the user")
	book.calculation = `calcMode="manual" calcOnSave="0"`
	wantTable(t, lines("n bigint|total bigint", "0|!NULL", "1|7"), options{}, book.file())

	t.Log("an array formula stands in only the first of its cells")
	zero := cell("", "0")
	book = oneSheet(row(text("n"), text("total")), row(zero, `<c><f t="array" ref="B2:B3">A2:A3</f><v>7</v></c>`), row(zero, zero), row(zero, zero))
	book.calculation = `fullCalcOnLoad="1"`
	wantTable(t, lines("n bigint|total bigint", "0|7", "0|!NULL", "0|0"), options{}, book.file())
}

func TestThe1904Epoch(t *testing.T) {
	t.Parallel()
	book := oneSheet(row(text("day")), row(cell(asDate, "0")), row(cell(asDate, "43893")))
	book.properties = `date1904="1"`
	wantTable(t, "day date\n1904-01-01\n2024-03-04", options{}, book.file())
}

func TestASheetAsPeopleLayItOut(t *testing.T) {
	t.Parallel()
	at := func(reference, c string) string { return strings.Replace(c, "<c", `<c r="`+reference+`"`, 1) }
	book := oneSheet(
		row(text("Prices")), row(text("As of"), cell(asDate, "45355")), row(`<c s="1"/>`),
		`<row r="5">`+at("B5", text("id"))+text("name")+text("name")+text("price")+`</row>`,
		row(at("B6", cell("", "1")), text("a"), text("b"), cell("", "1.5")),
		`<row r="9">`+at("B9", cell("", "2"))+at("E9", cell(` t="e"`, "#N/A"))+at("AA9", text("note"))+`</row>`)
	const columns = "id bigint|name text|name_2 text|price numeric|column_27 text\n1|\"a\"|\"b\"|1.5|NULL\n"
	got := wantTable(t, columns+`2|NULL|NULL|!NULL|"note"`, options{}, streamed(book.file()))
	wantWords(t, got.bad[0].Reason, `"a.xlsx", sheet "Data", line 9`, "format.null")
	if dialect := got.surveys[0].Parts[0].Dialect.String(); dialect != `xlsx, sheet "Data", header on line 5` {
		t.Error(dialect)
	}
	wantTable(t, columns+`2|NULL|NULL|NULL|"note"`, options{Header: 5, Null: []string{"#N/A"}}, book.file())
}

func TestNumbersBesideTextWithADecimalComma(t *testing.T) {
	t.Parallel()
	book := oneSheet(row(text("n")), row(cell("", "1.234")), row(text("2,5"))).file()
	wantTable(t, "n numeric\n1.234\n2.5", options{Decimal: ","}, book)
	// The number in a cell is never in doubt, so its point must not pass for a separator of thousands.
	_ = wantError(t, options{}, book, "line 2", "format.decimal")
	_ = wantError(t, options{}, oneSheet(row(text("n")), row(cell("", "0.1")), row(text("1,234"))).file(), "format.decimal")
	wantTable(t, "n numeric\n0.1\n1234.5", options{}, oneSheet(row(text("n")), row(cell("", "0.1")), row(text("1,234.5"))).file())
}

func TestChoosingASheet(t *testing.T) {
	t.Parallel()
	data := func(n string) string { return row(text("n")) + row(cell("", n)) }
	book := workbook{sheets: [][2]string{{`name="Empty"`, ""}, {`name="Read me"`, row(text("Ask Ann."))}, {`name="Lists" state="hidden"`, data("1")}, {`name="March"`, data("2")}}}
	wantTable(t, "n bigint\n2", options{}, book.file())
	wantTable(t, "n bigint\n1", options{Sheet: "lists"}, book.file())
	_ = wantError(t, options{Sheet: "May"}, book.file(), "format.sheet", `"March"`)

	book.sheets = append(book.sheets, [2]string{`name="April"`, data("3")})
	_ = wantError(t, options{}, book.file(), "format.sheet", `"March", "April"`)
}

func TestSharedTextsBeyondWhatIsHeldInMemory(t *testing.T) {
	t.Parallel()
	const count = 2200
	content := func(i int) string { return fmt.Sprint(i, strings.Repeat("x", 4000)) }
	var texts strings.Builder
	for i := range count {
		texts.WriteString("<si><t>" + content(i) + "</t></si>")
	}
	rows, want := []string{row(text("s"))}, "s text"
	for _, i := range []int{count - 1, 0, 2150, 2094, 2095, 2150} {
		rows, want = append(rows, row(cell(` t="s"`, fmt.Sprint(i)))), want+"\n\""+content(i)+`"`
	}
	book := oneSheet(rows...)
	book.texts = texts.String()
	if got, err := load(t, options{}, nil, book.file()); err != nil || got.table != want {
		t.Errorf("got error %v, or the wrong texts", err)
	}
}

func TestAWorkbookThatCannotBeRead(t *testing.T) {
	t.Parallel()
	_ = wantError(t, options{}, file("a.xlsx", "\xd0\xcf\x11\xe0\xa1\xb1"), "password", ".xls ")
	_ = wantError(t, options{}, file("a.xlsx", zipped("a.csv", "n")), "not an XLSX")
	_ = wantError(t, options{}, oneSheet(row(text("n")), "<row><c><v>1").file(), "damaged")
	_ = wantError(t, options{}, oneSheet(row(text("n")), row(cell(` t="s"`, "7"))).file(), "line 2", "damaged")
}
