package mongodb

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

const readerPassword = "p@ss:w/rd 100%?"

// server has a database that the tests fill, and settings that read it.
type server struct {
	db       *mongo.Database
	settings drivers.Settings
	source   drivers.Source
}

func connect(t testing.TB, url string) *mongo.Database {
	at, err := parseAddress(drivers.Settings{URL: url})
	must(t, err)
	client, err := mongo.Connect(at.clientOptions())
	must(t, err)
	t.Cleanup(func() { must(t, client.Disconnect(context.Background())) })
	return client.Database(at.database)
}

// start runs a mongod on which the source's user may only read.
func start(t testing.TB) *server {
	if url := drivertest.URL(Driver); url != "" {
		settings := drivers.Settings{URL: url}
		return &server{connect(t, url), settings, drivertest.Open(t, Driver, settings)}
	}
	address := testserver.MongoDB(t, "--auth")
	createUser := func(db *mongo.Database, name, password, role string) {
		must(t, db.RunCommand(t.Context(), bson.D{{Key: "createUser", Value: name}, {Key: "pwd", Value: password}, {Key: "roles", Value: bson.A{role}}}).Err())
	}
	createUser(connect(t, "mongodb://"+address+"/admin"), "root", "root-password", "root")
	db := connect(t, "mongodb://root:root-password@"+address+"/shop?authSource=admin")
	createUser(db, "reader", readerPassword, "read")
	settings := drivers.Settings{URL: "mongodb://reader@" + address + "/shop", Password: readerPassword}
	return &server{db, settings, drivertest.Open(t, Driver, settings)}
}

// collection makes one of documents in Extended JSON, and returns its name.
func (s *server) collection(t testing.TB, documents ...string) string {
	name := "rowmill_" + strings.ToLower(rand.Text()[:8])
	s.create(t, name)
	s.insert(t, name, documents...)
	return name
}

func (s *server) create(t testing.TB, name string) {
	must(t, s.db.CreateCollection(t.Context(), name))
	t.Cleanup(func() { must(t, s.db.Collection(name).Drop(context.Background())) })
}

func (s *server) insert(t testing.TB, name string, documents ...string) {
	for _, text := range documents {
		var document bson.D
		must(t, bson.UnmarshalExtJSON([]byte(text), false, &document))
		_, err := s.db.Collection(name).InsertOne(t.Context(), document)
		must(t, err)
	}
}

func TestOnMongoDB(t *testing.T) {
	s := start(t)
	t.Run("Conformance", s.conformance)
	t.Run("Documents", s.documents)
	t.Run("TwinIDs", s.twinIDs)
	t.Run("Keys", s.keys)
	t.Run("Queries", s.queries)
	t.Run("Catalog", s.catalog)
}

func (s *server) conformance(t *testing.T) {
	slow := s.collection(t, `{}`)
	suite := drivertest.Suite{
		Driver: Driver, Settings: s.settings, Values: values,
		Create: func(t *testing.T, table drivertest.Table) string {
			s.create(t, table.Name)
			documents := make([]bson.D, len(table.Rows))
			for i, row := range table.Rows {
				for j, value := range row {
					// Half of the NULLs are fields that are missing.
					if value != nil || i%2 == 0 {
						documents[i] = append(documents[i], bson.E{Key: table.Columns[j].Name, Value: value})
					}
				}
			}
			_, err := s.db.Collection(table.Name).InsertMany(t.Context(), documents)
			must(t, err)
			return table.Name
		},
		Store: func(t *testing.T, v drivertest.Value) drivers.Selection {
			return drivers.Selection{Table: s.collection(t, `{"v": `+v.Literal+`}`)}
		},
		Slow: drivertest.Text(t, `{"aggregate": "`+slow+`", "pipeline": [
			{"$set": {"a": {"$range": [0, 2000]}}}, {"$unwind": "$a"}, {"$set": {"b": {"$range": [0, 2000]}}}, {"$unwind": "$b"},
			{"$set": {"c": {"$range": [0, 2000]}}}, {"$unwind": "$c"}, {"$match": {"$expr": {"$eq": [{"$add": ["$a", "$b", "$c"]}, 0]}}}]}`),
		Running: func(t *testing.T) bool {
			running, err := s.db.Client().Database("admin").Aggregate(t.Context(), bson.A{
				doc("$currentOp", doc("allUsers", true)), doc("$match", doc("ns", s.db.Name()+"."+slow)),
			})
			must(t, err)
			return running.Next(t.Context())
		},
		WrongPassword: func(password string) drivers.Settings {
			return drivers.Settings{URL: s.settings.URL, Password: password}
		},
		Cannot: map[string]string{"Describe/PrimaryKey": "it is always _id; the test Catalog shows it"},
	}
	suite.Run(t)

	// With a first page of one document, the server is at work on a later one when it is cancelled.
	suite.Slow.PageSize, suite.Values = 1, nil
	for _, test := range []string{"Text", "Names", "Describe", "Ranges", "Paging", "Catalog", "EarlyClose", "Cut", "WrongPassword"} {
		suite.Cannot[test] = "shown above"
	}
	t.Run("Later page", suite.Run)
}

var values = []drivertest.Value{
	{Literal: `true`, Type: pgcopy.Bool, Want: "t"},
	{Literal: `-2147483648`, Type: pgcopy.Int8, Want: "-2147483648"},
	{Literal: `{"$numberLong": "9007199254740993"}`, Type: pgcopy.Int8, Want: "9007199254740993"},
	{Literal: `5e-324`, Type: pgcopy.Float8, Want: "5e-324"},
	{Literal: `{"$numberDouble": "-Infinity"}`, Type: pgcopy.Float8, Want: "-Infinity"},
	{Literal: `{"$numberDecimal": "-1234567890123456789012345678.901200"}`, Type: pgcopy.Numeric, Want: "-1234567890123456789012345678.901200"},
	{Literal: `{"$numberDecimal": "1E+6144"}`, Type: pgcopy.Numeric, Want: "1" + strings.Repeat("0", 6144)},
	{Literal: `{"$numberDecimal": "NaN"}`, Type: pgcopy.Numeric, Want: "NaN"},
	{Literal: `"2026-01-31"`, Type: pgcopy.Text, Want: "2026-01-31"},
	{Literal: `"a\u0000b"`, Type: pgcopy.Text, Want: "ab", BadValue: "NUL"},
	{Literal: `{"$symbol": "old"}`, Type: pgcopy.Text, Want: "old"},
	{Literal: `{"$oid": "65B9F0A1C2D3E4F5A6B7C8D9"}`, Type: pgcopy.Text, Want: "65b9f0a1c2d3e4f5a6b7c8d9"},
	{Literal: `{"$date": "2026-01-31T08:00:00.123+01:00"}`, Type: pgcopy.Timestamptz, Want: "2026-01-31 07:00:00.123+00"},
	{Literal: `{"$date": {"$numberLong": "-1"}}`, Type: pgcopy.Timestamptz, Want: "1969-12-31 23:59:59.999+00"},
	{Literal: `{"$date": {"$numberLong": "9223372036854775807"}}`, Type: pgcopy.Timestamptz, Want: "NULL", BadValue: "outside"},
	{Literal: `{"$binary": {"base64": "AP8=", "subType": "00"}}`, Type: pgcopy.Bytea, Want: `\x00ff`},
	{Literal: `{"$uuid": "00112233-4455-6677-8899-aabbccddeeff"}`, Type: pgcopy.UUID, Want: "00112233-4455-6677-8899-aabbccddeeff"},
	{Literal: `{"$binary": {"base64": "AP8=", "subType": "03"}}`, Type: pgcopy.JSONB, Want: `{"$binary": {"base64": "AP8=", "subType": "03"}}`},
	{Literal: `{"$timestamp": {"t": 4294967295, "i": 2}}`, Type: pgcopy.JSONB, Want: `{"$timestamp": {"i": 2, "t": 4294967295}}`},
	{Literal: `{"$regularExpression": {"pattern": "^\"a", "options": "i"}}`, Type: pgcopy.JSONB, Want: `{"$regularExpression": {"options": "i", "pattern": "^\"a"}}`},
	{Literal: `{"$code": "f()"}`, Type: pgcopy.JSONB, Want: `{"$code": "f()"}`},
	{Literal: `{"$maxKey": 1}`, Type: pgcopy.JSONB, Want: `{"$maxKey": 1}`},
	{Literal: `[[], {}, null, 1, 1.0, 0.1, {"$numberLong": "9007199254740993"}]`, Type: pgcopy.JSONB, Want: `[[], {}, null, 1, 1.0, 0.1, 9007199254740993]`},
	{Literal: `[{"$numberDouble": "-0.0"}, {"$numberDouble": "NaN"}]`, Type: pgcopy.JSONB, Want: `[{"$numberDouble": "-0.0"}, {"$numberDouble": "NaN"}]`},
	{
		Literal: `{"a": {"$oid": "65b9f0a1c2d3e4f5a6b7c8d9"}, "b": {"$date": "2026-01-31T08:00:00.12Z"}, "c": {"$date": {"$numberLong": "-1"}}, "d": {"$numberDecimal": "1.50"}, "e\"": "\\🦆"}`,
		Type:    pgcopy.JSONB,
		Want:    `{"a": {"$oid": "65b9f0a1c2d3e4f5a6b7c8d9"}, "b": {"$date": "2026-01-31T08:00:00.12Z"}, "c": {"$date": {"$numberLong": "-1"}}, "d": {"$numberDecimal": "1.50"}, "e\"": "\\🦆"}`,
	},
	{Literal: `["a\u0000b"]`, Type: pgcopy.JSONB, Want: `["ab"]`, BadValue: "u0000"},
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || drivers.IsRetryable(err) {
		t.Errorf("got %v, want a lasting error with %q", err, words)
	}
}
