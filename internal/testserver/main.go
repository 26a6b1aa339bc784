// Package testserver gives tests and benchmarks real database servers on loopback.
//
// Postgres, Postgres18, MariaDB, MySQL and MySQL9 each start one server per test binary,
// on first use, and return a new, empty database on it. A package that uses them has
//
//	func TestMain(m *testing.M) { testserver.Main(m) }
package testserver

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
)

var shared = struct {
	sync.Mutex
	starts  map[Engine]func() (*Server, error)
	servers []*Server
}{starts: map[Engine]func() (*Server, error){}}

// Main runs the tests, stops the servers that they started, and exits.
func Main(m *testing.M) { os.Exit(Run(m)) }

// Run is Main for a TestMain that has more to do. It returns the exit status.
func Run(m *testing.M) int {
	status, err := runWatchingChildren(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = max(status, 1)
	}
	shared.Lock()
	defer shared.Unlock()
	for _, server := range shared.servers {
		if err := server.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = max(status, 1)
		}
	}
	return status
}

// Postgres is a new database on the installed Postgres. The test fails if there is none.
func Postgres(t testing.TB) *Database { t.Helper(); return Shared(t, EnginePostgres).Database(t) }

// Postgres18 is a new database on Postgres 18.
func Postgres18(t testing.TB) *Database { t.Helper(); return Shared(t, EnginePostgres18).Database(t) }

// MariaDB is a new database on MariaDB. The server's time zone, and that of Exec and Rows, is +05:30.
func MariaDB(t testing.TB) *Database { t.Helper(); return Shared(t, EngineMariaDB).Database(t) }

// MySQL is a new database on MySQL. The server's time zone, and that of Exec and Rows, is +05:30.
func MySQL(t testing.TB) *Database { t.Helper(); return Shared(t, EngineMySQL).Database(t) }

// MySQL9 is like MySQL, on version 9.6.
func MySQL9(t testing.TB) *Database { t.Helper(); return Shared(t, EngineMySQL9).Database(t) }

// Shared is the test binary's server of this engine. A test must not stop it.
func Shared(t testing.TB, engine Engine) *Server {
	t.Helper()
	shared.Lock()
	start, ok := shared.starts[engine]
	if !ok {
		start = startOnce(engine, map[string]string{})
		shared.starts[engine] = start
	}
	shared.Unlock()
	server, err := start()
	require(t, err)
	return server
}

// startOnce returns a function whose first call starts a server that lasts until the tests end.
func startOnce(engine Engine, settings map[string]string) func() (*Server, error) {
	if engine == EnginePostgres || engine == EnginePostgres18 {
		// Autovacuum would keep visiting the databases of all the tests that have ended.
		settings["autovacuum"] = "off"
	}
	return sync.OnceValues(func() (*Server, error) {
		server, err := Start(context.Background(), engine, Options{Settings: settings})
		if err == nil {
			shared.Lock()
			defer shared.Unlock()
			shared.servers = append(shared.servers, server)
		}
		return server, err
	})
}

// Dedicated is a server for this test alone, which it may stop, crash and restart.
// Settings are added to the usual ones, and may be nil.
func Dedicated(t testing.TB, engine Engine, settings map[string]string) *Server {
	t.Helper()
	server, err := Start(t.Context(), engine, Options{Settings: settings})
	require(t, err)
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}
