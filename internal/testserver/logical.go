package testserver

import "testing"

// LogicalSettings let many tests follow the log of one Postgres server.
func LogicalSettings() map[string]string {
	return map[string]string{"wal_level": "logical", "max_slot_wal_keep_size": "1GB", "max_replication_slots": "100", "max_wal_senders": "50", "track_commit_timestamp": "on"}
}

var logical = map[Engine]func() (*Server, error){
	EnginePostgres:   startOnce(EnginePostgres, LogicalSettings()),
	EnginePostgres18: startOnce(EnginePostgres18, LogicalSettings()),
}

// Logical is a new database on a shared Postgres whose log can be followed. No slot can be made
// on that server while any transaction that has written stays open, so a test that keeps one needs a Dedicated server.
func Logical(t testing.TB, engine Engine) *Database {
	t.Helper()
	server, err := logical[engine]()
	require(t, err)
	return server.Database(t)
}
