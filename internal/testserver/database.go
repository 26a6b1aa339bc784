package testserver

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"testing"
)

// client runs SQL, and outlasts a lost connection.
type client interface {
	rows(ctx context.Context, sql string) ([]string, error)
	close()
}

// Database is a database on a Server. It is safe for concurrent use.
type Database struct {
	Name string
	// URL connects as a user who may do anything, and is what a source's "url" would say.
	URL string

	t      testing.TB
	client client
}

// NewDatabase makes an empty database outside a test. Use Query on it, and Close it.
func (s *Server) NewDatabase(ctx context.Context) (*Database, error) {
	name := s.nextName()
	if _, err := s.CreateDatabase(ctx, name); err != nil {
		return nil, err
	}
	return s.open(name)
}

func (s *Server) nextName() string { return fmt.Sprintf("db%d", s.databases.Add(1)) }

func (s *Server) open(name string) (*Database, error) {
	client, err := s.connect(name)
	return &Database{Name: name, URL: s.DatabaseURL(name), client: client}, err
}

// Database makes an empty database for a test.
func (s *Server) Database(t testing.TB) *Database {
	t.Helper()
	d, err := s.NewDatabase(t.Context())
	require(t, err)
	d.t = t
	t.Cleanup(d.Close)
	return d
}

// Close frees the connections that Query made.
func (d *Database) Close() { d.client.close() }

// Query runs one or more statements. It returns each row as its columns' text joined by "|", with NULL as "NULL".
// A transaction must end in the call that begins it.
func (d *Database) Query(ctx context.Context, sql string) ([]string, error) {
	return d.client.rows(ctx, sql)
}

// Rows is Query, and fails the test on an error.
func (d *Database) Rows(sql string) []string {
	d.t.Helper()
	rows, err := d.Query(context.Background(), sql)
	if err != nil {
		d.t.Fatalf("%v\nin: %.1000s", err, sql)
	}
	return rows
}

// Exec is Rows for statements whose result does not matter.
func (d *Database) Exec(sql string) {
	d.t.Helper()
	d.Rows(sql)
}

// Address is the server's host:port.
func (d *Database) Address() string { return d.parsedURL().Host }

// Proxy starts a proxy to the server, and returns it with the URL that leads through it.
func (d *Database) Proxy() (*Proxy, string) {
	d.t.Helper()
	proxy, through := NewProxy(d.t, d.Address()), d.parsedURL()
	through.Host = proxy.Address()
	return proxy, through.String()
}

func (d *Database) parsedURL() *url.URL {
	parsed, _ := url.Parse(d.URL)
	return parsed
}

func joinRow(columns [][]byte) string {
	texts := make([]string, len(columns))
	for i, column := range columns {
		texts[i] = string(column)
		if column == nil {
			texts[i] = "NULL"
		}
	}
	return strings.Join(texts, "|")
}
