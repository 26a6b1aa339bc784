package mongodb

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// want reads a query, and compares its rows, joined by spaces.
func (s *server) want(t *testing.T, q drivers.Query, want string) *drivertest.Result {
	t.Helper()
	result := drivertest.MustRead(t, s.source, q)
	if got := strings.Join(result.Lines(), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	return result
}

func (s *server) describe(t *testing.T, q drivers.Query) (drivers.Shape, error) {
	session, err := s.source.Begin(t.Context())
	must(t, err)
	defer session.Close()
	return session.Describe(t.Context(), q)
}

// keyed makes a collection whose documents have these values of k, and the ids 0, 1 and so on. "" leaves k out.
func (s *server) keyed(t *testing.T, keys ...string) drivers.Selection {
	documents := make([]string, len(keys))
	for i, k := range keys {
		if documents[i] = fmt.Sprintf(`{"_id": %d, "k": %s}`, i, k); k == "" {
			documents[i] = fmt.Sprintf(`{"_id": %d}`, i)
		}
	}
	return drivers.Selection{Table: s.collection(t, documents...), Key: "k"}
}

func from(as pgcopy.Type, text string) *drivers.Range {
	return &drivers.Range{Low: &drivers.Bound{Value: drivers.Value{Type: as, Text: text}, Inclusive: true}, Nulls: true}
}

func (s *server) twinIDs(t *testing.T) {
	const hex, spelled = "65f1c2d3e4a5b6c7d8e9f0a1", "3b241101-e2bb-4255-8caf-4136c566a962"
	for _, c := range []struct {
		text, other string
		areTwins    bool
	}{
		{hex, `{"$oid": "` + hex + `"}`, true},
		{spelled, `{"$uuid": "` + spelled + `"}`, true},
		{"5", `5`, true},
		{"2.5", `2.5`, true},
		{"05", `5`, false},
		{"6", `5`, false},
		{strings.ToUpper(hex), `{"$oid": "` + hex + `"}`, false},
	} {
		query := drivers.Query{Selection: drivers.Selection{Table: s.collection(t, `{"_id": "`+c.text+`"}`, `{"_id": `+c.other+`}`)}}
		_, err := s.describe(t, query)
		if isRefused := err != nil && strings.Contains(err.Error(), "would have one primary key"); isRefused != c.areTwins || err != nil && !isRefused {
			t.Errorf("%q beside %s: %v", c.text, c.other, err)
		}
		query.PrimaryKey = []string{"code"}
		_, err = s.describe(t, query)
		must(t, err)
	}
}

func (s *server) documents(t *testing.T) {
	table := s.collection(t,
		`{"_id": 1, "n": 9007199254740993, "mixed": 5, "nested": "flat"}`,
		`{"_id": 2, "mixed": "five", "n": 0.5, "nested": {"a": 1}, "late": true}`)
	result := s.want(t, drivers.Query{Selection: drivers.Selection{Table: s.db.Name() + "." + table}}, `1|9007199254740993|5|"flat"|NULL 2|0.5|five|{"a": 1}|t`)
	known := result.Columns

	later := drivertest.Text(t, `{"find": "`+table+`", "filter": {"_id": 1}}`)
	if got := drivertest.MustRead(t, s.source, drivers.Query{Selection: later, Known: known}).Columns; !slices.Equal(got, known) {
		t.Errorf("a later read has the columns %v, want %v", got, known)
	}
	s.want(t, drivers.Query{Selection: drivers.Selection{Table: table}, Known: known, Only: []string{"mixed", "_id"}}, "5|1 five|2")

	dotted := table + ".files"
	s.create(t, dotted)
	s.insert(t, dotted, `{"_id": 1, "a.b": 2, "a": 3}`)
	s.want(t, drivers.Query{Selection: drivers.Selection{Table: `"` + dotted + `"`}, Only: []string{"a.b"}}, "2")
}

func (s *server) keys(t *testing.T) {
	const id = `{"$oid": "65b9f0a1c2d3e4f5a6b7c8%s"}`
	for name, c := range map[string]struct {
		keys []string
		as   pgcopy.Type
		low  string
	}{
		"ObjectId": {[]string{fmt.Sprintf(id, "f0"), fmt.Sprintf(id, "09"), fmt.Sprintf(id, "0a")}, pgcopy.Text, "65b9f0a1c2d3e4f5a6b7c80a"},
		"date": {
			[]string{`{"$date": "2026-01-31T08:00:00.002Z"}`, `{"$date": "2026-01-31T09:00:00+01:00"}`, `{"$date": "2026-01-31T08:00:00.001Z"}`},
			pgcopy.Timestamptz, "2026-01-31 08:00:00.001+00",
		},
		"integer": {[]string{`{"$numberLong": "9007199254740993"}`, "9", "10"}, pgcopy.Int8, "10"},
		"double":  {[]string{"10.5", "0.25", "0.3"}, pgcopy.Float8, "0.3"},
		"number":  {[]string{"10", `{"$numberDecimal": "0.2"}`, "0.3"}, pgcopy.Numeric, "0.3"},
		"string":  {[]string{`"a"`, `"10"`, `"Z"`}, pgcopy.Text, "Z"},
	} {
		t.Run(name, func(t *testing.T) {
			q := drivers.Query{Selection: s.keyed(t, append(c.keys, "null", "")...), Range: from(c.as, c.low), Only: []string{"_id"}}
			if shape, err := s.describe(t, q); err != nil || shape.Columns[0].Type != c.as {
				t.Fatalf("described as %v, %v; want %s", shape, err, c.as)
			}
			s.want(t, q, "0 2 3 4")
			q.Range.Nulls, q.Ordered = false, true
			s.want(t, q, "2 0")

			q.Selection = drivertest.Text(t, `{"find": "`+q.Table+`", "filter": {"k": {"$gte": {{cursor_value}} }}}`)
			q.Key, q.Range, q.Vars.Cursor = "k", nil, drivers.Value{Type: c.as, Text: c.low}
			s.want(t, q, "2 0")
			q.Vars = drivers.Vars{FirstRun: true}
			s.want(t, q, "1 2 0")
		})
	}

	t.Run("A key of another type is a bad value, and is never passed over", func(t *testing.T) {
		table := s.keyed(t, "5")
		known := drivertest.MustRead(t, s.source, drivers.Query{Selection: table}).Columns
		s.insert(t, table.Table, `{"_id": 1, "k": "7"}`, `{"_id": 2, "k": 8.0}`, `{"_id": 3, "k": {"$minKey": 1}}`, `{"_id": 4, "k": 8.5}`)
		own := drivertest.Text(t, `{"aggregate": "`+table.Table+`", "pipeline": [{"$match": {"k": {"$gt": {{cursor_value}} }}}]}`)
		own.Key = "k"
		for _, q := range []drivers.Query{{Selection: table, Range: from(pgcopy.Int8, "6")}, {Selection: own, Vars: drivers.Vars{Cursor: drivers.IntValue(6)}}} {
			q.Known = known
			if result := s.want(t, q, "1|NULL 2|8 3|NULL 4|NULL"); len(result.BadValues) != 3 || !strings.Contains(result.BadValues[0].Reason, "string") {
				t.Errorf("the bad values are %+v", result.BadValues)
			}
		}
	})
	t.Run("An index serves the range", func(t *testing.T) {
		table := s.keyed(t, "1", "2", "3", "4", "")
		_, err := s.db.Collection(table.Table).Indexes().CreateOne(t.Context(), mongo.IndexModel{Keys: doc("k", 1)})
		must(t, err)
		filter, err := key{"k", integerKey}.filter(*from(pgcopy.Int8, "4"))
		must(t, err)
		plan, err := s.db.RunCommand(t.Context(), doc("explain", bson.D{{Key: "find", Value: table.Table}, {Key: "filter", Value: filter}})).Raw()
		must(t, err)
		if examined := plan.Lookup("executionStats", "totalDocsExamined").AsInt64(); examined != 2 {
			t.Errorf("%d documents were examined, want 2", examined)
		}
	})
	t.Run("Describe", func(t *testing.T) {
		empty, spelled := drivers.Query{Selection: s.keyed(t)}, drivers.Query{Selection: s.keyed(t, "1")}
		typed := empty
		typed.CursorType, spelled.Key = drivers.CursorTimestamp, "K"
		for want, q := range map[string]drivers.Query{"{[] [_id] false}": empty, "{[{k timestamp with time zone date }] [_id] false}": typed, "{[{k bigint long }] [_id] false}": spelled} {
			if shape, err := s.describe(t, q); err != nil || fmt.Sprint(shape) != want {
				t.Errorf("got %v, %v; want %s", shape, err, want)
			}
		}
		_, err := s.describe(t, drivers.Query{Selection: s.keyed(t, "true")})
		wantError(t, err, "must be an ObjectId")
	})
	t.Run("A string key is compared by its bytes", func(t *testing.T) {
		const name = "rowmill_collated"
		must(t, s.db.CreateCollection(t.Context(), name, options.CreateCollection().SetCollation(&options.Collation{Locale: "en", Strength: 1})))
		defer func() { must(t, s.db.Collection(name).Drop(t.Context())) }()
		s.insert(t, name, `{"_id": 1, "k": "a"}`, `{"_id": 2, "k": "B"}`)
		q := drivers.Query{Selection: drivers.Selection{Table: name, Key: "k"}, Range: from(pgcopy.Text, "B"), Ordered: true}
		s.want(t, q, "2|B 1|a")
		q.Table, q.Text = "", drivertest.Text(t, `{"find": "`+name+`"}`).Text
		_, err := drivertest.Read(t.Context(), s.source, q)
		wantError(t, err, "collation")
		q.Text = drivertest.Text(t, `{"find": "`+name+`", "collation": {"locale": "simple"}}`).Text
		s.want(t, q, "2|B 1|a")
	})
	t.Run("A string key is read from a server that has no collations", func(t *testing.T) {
		if drivertest.URL(Driver) != "" {
			t.Skip("it needs a connection that is neither encrypted nor compressed")
		}
		settings := s.settings
		settings.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return withoutCollations{conn}, err
		}
		q := drivers.Query{Selection: drivers.Selection{Table: s.collection(t, `{"_id": 1, "k": "a"}`), Key: "k"}, Ordered: true}
		if got := drivertest.MustRead(t, drivertest.Open(t, Driver, settings), q).Lines(); !slices.Equal(got, []string{"1|a"}) {
			t.Errorf("got %q", got)
		}
	})
}

// withoutCollations makes MongoDB refuse a collation as DocumentDB does. It misspells the option, and renumbers the error for an unknown one.
type withoutCollations struct{ net.Conn }

func (c withoutCollations) Write(p []byte) (int, error) {
	return c.Conn.Write(bytes.ReplaceAll(p, []byte("collation\x00"), []byte("collatioN\x00")))
}

func (c withoutCollations) Read(p []byte) (int, error) {
	const unknownField, featureNotSupported = 40415, 303
	code := func(n uint32) []byte { return binary.LittleEndian.AppendUint32([]byte("code\x00"), n) }
	n, err := c.Conn.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], code(unknownField), code(featureNotSupported)))
	return n, err
}

func (s *server) queries(t *testing.T) {
	table := s.collection(t,
		`{"_id": 1, "word": "$_id", "at": {"$date": "2026-01-01T00:00:00Z"}, "price": 1.1}`,
		`{"_id": 2, "word": "\"}, {\"", "at": {"$date": "2026-01-02T00:00:00Z"}, "owner": {"$oid": "65b9f0a1c2d3e4f5a6b7c8d9"}}`,
		`{"_id": 3, "word": "plain", "at": {"$date": "2026-01-03T00:00:00Z"}}`)
	params := map[string]drivers.Param{
		"path": {Value: drivers.TextValue("$_id")}, "price": {Value: drivers.Value{Type: pgcopy.Numeric, Text: "1.1"}},
		"owner": {Value: drivers.TextValue("65b9f0a1c2d3e4f5a6b7c8d9")},
		"words": {List: []drivers.Value{drivers.TextValue(`"}, {"`), drivers.TextValue("$_id")}},
	}
	query := func(text string) drivers.Query {
		q := drivers.Query{Selection: drivertest.Text(t, strings.Replace(text, "TABLE", table, 1)), Only: []string{"_id"}}
		q.Params = params
		return q
	}
	for text, want := range map[string]string{
		"\ufeff{\"find\": \"TABLE\",\r\n\"filter\": {}, \"projection\": {}, \"limit\": 0}\r\n":                                 "1 2 3",
		`{"find": "TABLE", "sort": {"at": -1}, "skip": 1, "limit": 1, "hint": {"_id": 1}}`:                                     "2",
		`{"find": "TABLE", "filter": {"word": {"$in": [{{range $i, $w := param "words"}}{{if $i}},{{end}}{{$w}}{{end}}]}}}`:    "1 2",
		`{"find": "TABLE", "filter": {"$expr": {"$eq": ["$word", {{param "path"}}]}}}`:                                         "1",
		`{"find": "TABLE", "filter": {"price": {{param "price"}} }}`:                                                           "1",
		`{"find": "TABLE", "filter": {"owner": {"$oid": {{param "owner"}} }}}`:                                                 "2",
		`{"aggregate": "TABLE", "pipeline": [{"$group": {"_id": {{param "path"}} }}], "cursor": {}}`:                           "$_id",
		`{"find": "TABLE", "filter": {"$expr": {"$eq": ["$word", "$$w"]}}, "let": {"w": {{param "path"}} }, "hint": "_id_"}`:   "1",
		`{"find": "TABLE", "filter": {"$expr": {"$lt": ["9", "10"]}}, "collation": {"locale": "en", "numericOrdering": true}}`: "1 2 3",
		`{"aggregate": "TABLE", "pipeline": [], "allowDiskUse": false}`:                                                        "1 2 3",
	} {
		s.want(t, query(text), want)
	}

	window := query(`{"find": "TABLE", "filter": {"at": {"$gte": {{window_start}}, "$lt": {{window_end}} }}}`)
	edge := drivers.Value{Type: pgcopy.Timestamptz, Text: "2026-01-02 00:00:00.0005+00"}
	window.Vars = drivers.Vars{FirstRun: true, WindowEnd: edge}
	s.want(t, window, "1 2")
	window.Vars = drivers.Vars{WindowStart: edge, WindowEnd: drivers.Value{Type: pgcopy.Timestamptz, Text: "2026-01-04"}}
	s.want(t, window, "3")

	for text, words := range map[string]string{
		`{"find": "rowmill_absent"}`:                            "no collection",
		`{"aggregate": "TABLE", "pipeline": [{"$nothing": 1}]}`: "$nothing",
	} {
		_, err := drivertest.Read(t.Context(), s.source, query(text))
		wantError(t, err, words)
	}

	converting := query(`{"aggregate": "TABLE", "pipeline": [{"$match": {"_id": 3}}, {"$project": {"_id": {"$toInt": "$word"}}}]}`)
	drivertest.ExpectPrivateError(t, s.source, converting, "word", "plain", "Failed to parse number")

	session, err := s.source.Begin(t.Context())
	must(t, err)
	defer session.Close()
	got, err := session.(drivers.Explainer).Explain(t.Context(), drivers.Query{
		Selection: drivers.Selection{Table: table}, KeyColumn: key{"k", integerKey}.column(), Range: from(pgcopy.Int8, "4"), Limit: 9,
	})
	if want := `{"aggregate":"` + table + `","pipeline":[{"$match":{"$and":[{"k":{"$not":{"$lt":4}}}]}},{"$limit":9}],"allowDiskUse":true,"$db":"` + s.db.Name() + `"}`; err != nil || got != want {
		t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

func (s *server) catalog(t *testing.T) {
	table := s.collection(t, `{"_id": 1, "k": 1, "body": "a"}`, `{"_id": 2}`)
	_, err := s.db.Collection(table).Indexes().CreateMany(t.Context(), []mongo.IndexModel{{Keys: doc("k", -1)}, {Keys: doc("body", "text")}})
	must(t, err)
	view := table + ".view"
	must(t, s.db.CreateView(t.Context(), view, table, bson.A{doc("$project", doc("k", 1))}))
	defer func() { must(t, s.db.Collection(view).Drop(t.Context())) }()

	session, err := s.source.Begin(t.Context())
	must(t, err)
	defer session.Close()
	tables, err := session.(drivers.Cataloger).Tables(t.Context(), nil)
	must(t, err)
	tables = slices.DeleteFunc(tables, func(found drivers.Table) bool { return !strings.Contains(found.Name, table) })
	var got []string
	for _, found := range tables {
		got = append(got, fmt.Sprintf("%s %t %d %v %v %v", found.Name, found.View, found.Rows, found.Columns, found.PrimaryKey, found.Indexed))
	}
	want := []string{
		`"` + view + `" true 0 [{_id bigint  } {k bigint  }] [] []`,
		table + ` false 2 [{_id bigint  } {k bigint  } {body text  }] [_id] [_id k]`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
