package hive

import (
	"bytes"
	"database/sql"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/databricks"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/hiveql"
	"github.com/rowmill/rowmill/internal/standin/sparkfront"
	"github.com/rowmill/rowmill/internal/testserver"
)

func TestDatabricksConformanceOnARealServer(t *testing.T) {
	given := drivertest.URL(databricks.Driver)
	if given == "" {
		t.Skip("ROWMILL_TEST_DATABRICKS_URL is not set")
	}
	dsn, err := url.Parse(given)
	must(t, err)
	dsn.Scheme, dsn.Host, dsn.RawQuery = "https", hiveql.Address(dsn, "443"), dsn.RawQuery+"&enableTelemetry=false&timezone=UTC"
	writer, err := sql.Open("databricks", dsn.String())
	must(t, err)
	t.Cleanup(func() { must(t, writer.Close()) })
	s := suite(databricks.Driver, drivers.Settings{URL: given}, func(sql string) error {
		_, err := writer.Exec(sql)
		return err
	})
	s.Values = slices.Concat(scalars, sparkValues)
	s.Run(t)
}

func (s *spark) databricks(t *testing.T) {
	t.Parallel()
	front := &sparkfront.Databricks{Spark: s.address, Password: testserver.SparkPassword}
	_, address, caFile := serveTLS(t, front)
	settings := func(user, secret string) drivers.Settings {
		return drivers.Settings{URL: "databricks://" + user + "@" + address + sparkfront.WarehousePath + "?schema=default&maxRows=1000&o=42&" + caFile, Password: secret}
	}
	open := func(user, secret string) drivers.Source {
		return drivertest.Open(t, databricks.Driver, settings(user, secret))
	}

	t.Run("Conformance", func(t *testing.T) {
		suite := s.suite(t, databricks.Driver, settings("token", testserver.SparkPassword))
		suite.WrongPassword = func(token string) drivers.Settings { return settings("token", token) }
		for _, test := range []string{
			"Skips", "Paging/primary_key", "Paging/whole_pages", "Paging/one_row", "Paging/nulls_and_ties", "Paging/not_unique", "Paging/not_unique_text",
			"OwnLimit/from", "OwnLimit/first_run", "OwnLimit/tie",
		} {
			suite.Cannot[test] = "the Hive driver has sent the same SQL to the same server"
		}
		suite.Run(t)
	})
	t.Run("Reads", func(t *testing.T) { s.reads(t, open("token", testserver.SparkPassword)) })
	t.Run("Service principal", func(t *testing.T) {
		wantLines(t, open(sparkfront.ServicePrincipal, testserver.SparkPassword), "select 1 as n", "1")
		wantLasting(t, open(sparkfront.ServicePrincipal, "wrong-secret"), "", "invalid_client")
	})
	t.Run("A warehouse that is starting is waited for", func(t *testing.T) {
		front.Starting.Store(6)
		wantLines(t, open("token", testserver.SparkPassword), "select 1 as n", "1")
	})
	t.Run("A page that fails does not end the result", func(t *testing.T) {
		front.Fetched.Store(new(func() error { return errors.New("the result has expired") }))
		defer front.Fetched.Store(nil)
		if _, err := lines(t, open("token", testserver.SparkPassword), "select id from range(1500)", nil); err == nil || !strings.Contains(err.Error(), "expired") {
			t.Errorf("got %v, want the server's error", err)
		}
	})
	t.Run("A page whose answer is lost is not asked for again", func(t *testing.T) {
		var fetches atomic.Int32
		_, lossy, _ := serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			call, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(call))
			if bytes.Contains(call, []byte("FetchResults")) && fetches.Add(1) == 1 {
				w.WriteHeader(http.StatusBadGateway)
				w = httptest.NewRecorder()
			}
			front.ServeHTTP(w, r)
		}))
		through := settings("token", testserver.SparkPassword)
		through.URL = strings.Replace(through.URL, address, lossy, 1)
		_, err := lines(t, drivertest.Open(t, databricks.Driver, through), "select id from range(1500)", nil)
		if !drivers.IsRetryable(err) || fetches.Load() != 1 {
			t.Errorf("got %v after %d fetches, want a retryable error after one", err, fetches.Load())
		}
	})
	t.Run("A redirect is not followed", func(t *testing.T) {
		_, elsewhere, _ := serveTLS(t, http.RedirectHandler("https://"+address+"/login", http.StatusTemporaryRedirect))
		source := drivertest.Open(t, databricks.Driver, drivers.Settings{URL: "databricks://" + elsewhere + "/sql?" + caFile, Password: "any-token"})
		wantLasting(t, source, "", "redirects")
	})
	t.Run("An unknown certificate is refused", func(t *testing.T) {
		source := drivertest.Open(t, databricks.Driver, drivers.Settings{URL: "databricks://" + address + sparkfront.WarehousePath, Password: "any-token"})
		wantLasting(t, source, "", "certificate")
	})
	if strays := front.Strays.Load(); strays > 0 {
		t.Errorf("%d requests went to other paths, such as telemetry's", strays)
	}
}
