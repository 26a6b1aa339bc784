package testserver

import (
	"context"
	"sync"
	"testing"
)

// LogicalSettings let many tests follow the log of one Postgres server.
func LogicalSettings() map[string]string {
	return map[string]string{"wal_level": "logical", "max_slot_wal_keep_size": "1GB", "max_replication_slots": "100", "max_wal_senders": "50", "track_commit_timestamp": "on"}
}

var logical = map[Engine]func() (*Server, error){EnginePostgres: startLogical(EnginePostgres), EnginePostgres18: startLogical(EnginePostgres18)}

func startLogical(engine Engine) func() (*Server, error) {
	return sync.OnceValues(func() (*Server, error) {
		server, err := Start(context.Background(), engine, Options{Settings: LogicalSettings()})
		if err == nil {
			shared.Lock()
			defer shared.Unlock()
			shared.servers = append(shared.servers, server)
		}
		return server, err
	})
}

// Logical is a new database on a shared Postgres whose log can be followed. No slot can be made
// on that server while any transaction that has written stays open, so a test that keeps one needs a Dedicated server.
func Logical(t testing.TB, engine Engine) *Database {
	t.Helper()
	server, err := logical[engine]()
	require(t, err)
	return server.Database(t)
}
