package hive

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/hiveql"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/sqlsource"
	"github.com/rowmill/rowmill/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

var quote = sqlsource.QuoteWith("`", "`")

// TestOnSpark holds all that needs the Spark server, Databricks too, so that it starts just once.
func TestOnSpark(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	server := &spark{address: testserver.Spark(t, nil)}
	server.exec = executor(t, server.settings(testserver.SparkPassword))
	t.Run("Conformance", server.conformance)
	t.Run("Reads", func(t *testing.T) {
		server.reads(t, drivertest.Open(t, Driver, server.settings(testserver.SparkPassword)))
	})
	t.Run("AsHive", server.asHive)
	t.Run("TLS", server.overTLS)
	t.Run("Databricks", server.databricks)
}

func TestConformanceOnARealServer(t *testing.T) {
	if drivertest.URL(Driver) == "" {
		t.Skip("ROWMILL_TEST_HIVE_URL is not set")
	}
	settings := drivers.Settings{URL: drivertest.URL(Driver)}
	s := suite(Driver, settings, executor(t, settings))
	s.Values = scalars
	s.Run(t)
}

type spark struct {
	address string
	exec    func(sql string) error
}

func (s *spark) settings(password string) drivers.Settings {
	return drivers.Settings{URL: "hive://reader@" + s.address + "/default", Password: password}
}

func (s *spark) conformance(t *testing.T) {
	t.Parallel()
	conformance := s.suite(t, Driver, s.settings(testserver.SparkPassword))
	conformance.WrongPassword = s.settings
	conformance.Run(t)
}

// suite stores tables as views of literals, which Spark reads without starting a job.
func (s *spark) suite(t *testing.T, driver drivers.Driver, settings drivers.Settings) drivertest.Suite {
	suite := suite(driver, settings, s.exec)
	suite.Values = slices.Concat(scalars, sparkValues)
	suite.Create = func(t *testing.T, table drivertest.Table) string {
		var casts, tuples []string
		for i, column := range table.Columns {
			casts = append(casts, fmt.Sprintf("cast(col%d as %s) as %s", i+1, fixtureTypes[column.Type], quote(column.Name)))
		}
		for _, row := range table.Rows {
			fields := make([]string, len(row))
			for i, value := range row {
				fields[i] = literal(value)
			}
			tuples = append(tuples, "("+strings.Join(fields, ", ")+")")
		}
		name := tableName(table)
		must(t, s.exec("create view "+name+" as select "+strings.Join(casts, ", ")+" from values "+strings.Join(tuples, ", ")))
		t.Cleanup(func() { must(t, s.exec("drop view "+name)) })
		return name
	}
	suite.Cannot["Catalog"] = "the fixtures are views; the test Reads/Tables shows it"

	// With its UI off, Spark lists no running queries. So the slow one keeps changing a property of the JVM.
	property := rand.Text()
	suite.Slow = drivertest.Text(t, `select count(*) as n from range(1000000) where '' <> concat(
		java_method('java.lang.Thread', 'sleep', 5L), java_method('java.lang.System', 'setProperty', '`+property+`', cast(id as string)))`)
	suite.Running = func(*testing.T) bool { return s.beats(property) }
	return suite
}

// beats reports whether the slow query's property changes within half a second.
func (s *spark) beats(property string) bool {
	read := "java_method('java.lang.System', 'getProperty', '" + property + "', '')"
	err := s.exec("select assert_true(concat(" + read + ", java_method('java.lang.Thread', 'sleep', 500L)) = concat(" + read + ", 'null'))")
	return err != nil
}

var fixtureTypes = map[pgcopy.Type]string{pgcopy.Int8: "bigint", pgcopy.Text: "string", pgcopy.Timestamp: "timestamp"}

// tableName has only the characters that the metastore takes.
func tableName(table drivertest.Table) string {
	return regexp.MustCompile(`\W`).ReplaceAllString(strings.ToLower(table.Name), "_")
}

func suite(driver drivers.Driver, settings drivers.Settings, exec func(string) error) drivertest.Suite {
	fixtures := drivertest.SQL{Exec: exec, Quote: quote, Integer: "bigint", Text: "string", Timestamp: "timestamp", Literal: literal}
	return drivertest.Suite{
		Driver: driver, Settings: settings, Quote: quote,
		Create: func(t *testing.T, table drivertest.Table) string {
			table.Name, table.PrimaryKey = tableName(table), nil
			return fixtures.Create(t, table)
		},
		Store: func(t *testing.T, v drivertest.Value) drivers.Selection {
			if v.Native != "" {
				v.Literal = "cast(" + v.Literal + " as " + v.Native + ")"
			}
			return drivertest.Text(t, "select "+v.Literal+" as v")
		},
		Writes: []string{
			"with e as (select * from {table}) insert overwrite table {table} select * from e",
			"from {table} insert overwrite table {table} select *",
		},
		Cannot: map[string]string{"Describe/PrimaryKey": "a primary key is not enforced, so none is reported"},
	}
}

func literal(value any) string {
	switch value := value.(type) {
	case string:
		return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`).Replace(value) + "'"
	case time.Time:
		return "timestamp " + drivertest.StandardLiteral(value)
	}
	return drivertest.StandardLiteral(value)
}

// executor runs statements that may write, in a session of its own.
func executor(t *testing.T, settings drivers.Settings) func(sql string) error {
	server, err := parseURL(settings)
	must(t, err)
	connected, err := server.connect(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, connected.Close()) })
	if wrapped, ok := connected.(hiveql.Spark); ok {
		connected = wrapped.Client
	}
	var mu sync.Mutex
	return func(sql string) error {
		mu.Lock()
		defer mu.Unlock()
		return connected.(*conn).exec(context.Background(), sql)
	}
}

// serveTLS returns the server's host:port, and the file of its certificate as an option of a URL.
func serveTLS(t *testing.T, handler http.Handler) (server *httptest.Server, address, caFile string) {
	server = httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return server, server.Listener.Addr().String(), "caFile=" + url.QueryEscape(path)
}

// lines reads a query's rows as text.
func lines(t *testing.T, source drivers.Source, sql string, params map[string]drivers.Param) (string, error) {
	selection := drivertest.Text(t, sql)
	selection.Params = params
	result, err := drivertest.Read(t.Context(), source, drivers.Query{Selection: selection})
	if err != nil {
		return "", err
	}
	return strings.Join(result.Lines(), "\n"), nil
}

func wantLines(t *testing.T, source drivers.Source, sql, want string) {
	t.Helper()
	if got, err := lines(t, source, sql, nil); err != nil || got != want {
		t.Errorf("%s = %.200q, %v; want %.200q", sql, got, err, want)
	}
}

// wantLasting checks that a query fails with these words, and is not to be tried again.
func wantLasting(t *testing.T, source drivers.Source, sql, words string) {
	t.Helper()
	_, err := lines(t, source, cmp.Or(sql, "select 1 as n"), nil)
	if err == nil || !strings.Contains(err.Error(), words) || drivers.IsRetryable(err) {
		t.Errorf("got %v (retryable: %t), want a lasting error with %q", err, drivers.IsRetryable(err), words)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
