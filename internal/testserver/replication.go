package testserver

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/rowmill/rowmill/daemon/localpg"
)

// Replication starts a Postgres primary and a streaming standby with the given settings. The standby is a copy of the stopped primary.
func Replication(t testing.TB, standbySettings map[string]string) (primaryURL, standbyURL string) {
	t.Helper()
	primary, standby := replicate(t, nil, standbySettings)
	return primary.URL(), standby.URL()
}

// ReplicatedDatabase is like Replication, but both servers have the settings. It returns their default database.
func ReplicatedDatabase(t testing.TB, settings map[string]string) (onPrimary, onStandby *Database) {
	t.Helper()
	open := func(server *localpg.Server) *Database {
		const name = "postgres"
		client, err := postgresInstance{Server: server}.connect(name)
		require(t, err)
		t.Cleanup(client.close)
		return &Database{Name: name, URL: server.URL(), t: t, client: client}
	}
	primary, standby := replicate(t, settings, nil)
	return open(primary), open(standby)
}

func replicate(t testing.TB, commonSettings, standbySettings map[string]string) (primary, standby *localpg.Server) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	settings := map[string]string{"fsync": "off"}
	maps.Copy(settings, commonSettings)
	start := func(dir string) *localpg.Server {
		server, err := localpg.Start(t.Context(), localpg.Options{Dir: dir, Settings: maps.Clone(settings), DieWithProcess: true})
		must(err)
		t.Cleanup(func() { must(server.Crash()) })
		return server
	}
	first, second := t.TempDir(), t.TempDir()
	primary = start(first)
	must(primary.Stop())
	must(os.WriteFile(filepath.Join(first, "data/pg_hba.conf"), []byte("host all,replication all 127.0.0.1/32 scram-sha-256\n"), 0o600))
	must(os.CopyFS(second, os.DirFS(first)))
	must(os.Chmod(filepath.Join(second, "data"), 0o700))
	must(os.WriteFile(filepath.Join(second, "data/standby.signal"), nil, 0o600))
	must(primary.Restart(t.Context()))

	maps.Copy(settings, standbySettings)
	settings["primary_conninfo"] = primary.URL()
	return primary, start(second)
}
