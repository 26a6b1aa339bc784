package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestDemo(t *testing.T) {
	s := newSite(t, "")
	// Under root the embedded Postgres runs as another user, who must be able to reach its folder.
	s.must(os.Chmod(filepath.Dir(s.dir), 0o755))
	// The demo must leave alone the source that the user has exported.
	s.env = []string{"SHOP_URL=" + s.source.URL}
	const inDemo = " --warehouse embedded --data-dir .rowmill/demo --conf .rowmill/demo/conf.d"

	demo := s.startDemo()
	for _, name := range []string{"products", "stock_history", "orders", "payments", "large_payments", "parcels", "parcel_history"} {
		demo.serves("/metrics", http.StatusOK, `rowmill_last_success_timestamp_seconds{dataset="`+name+`"}`)
	}
	s.run("status"+inDemo, 0, "replace", "add-all", "upsert", "add-new-by-key", "newest-only", "history")
	s.run("check --connect"+inDemo, 0)
	demo.signal(syscall.SIGINT).exits(0)

	t.Log("a command can start the server that has the slot, and the demo then goes on from the log, also on another port")
	s.must(os.Remove(filepath.Join(s.dir, ".rowmill/demo/postgres/port")))
	s.run("batches parcels"+inDemo, 0)
	demo = s.startDemo()
	warehouse, err := pgx.Connect(t.Context(), demo.prints(`psql '(.*)'`))
	s.must(err)
	defer warehouse.Close(t.Context())
	eventually(t, func() error {
		var isFollowing bool
		var loads int
		err := warehouse.QueryRow(t.Context(), `select (select max(_rowmill_valid_from) > pg_postmaster_start_time() from courier.parcel_history),
			(select count(*) from rowmill.batches where reason is not null and status = 'succeeded')`).Scan(&isFollowing, &loads)
		if err == nil && (!isFollowing || loads != 2) {
			err = fmt.Errorf("a new version has arrived: %t; the two tables were read whole %d times", isFollowing, loads)
		}
		return err
	})
}

func (s *site) startDemo() *process {
	demo := s.start("demo", "--listen", "127.0.0.1:0")
	s.t.Cleanup(func() {
		// Only an orderly end stops its Postgres. The signal fails if it has ended already.
		_ = demo.cmd.Process.Signal(syscall.SIGINT)
		demo.exits(0)
	})
	demo.prints(`psql 'postgres.*'`)
	return demo
}

func TestTheExampleConfigIsValidAsItIs(t *testing.T) {
	t.Parallel()
	examples, err := filepath.Abs("../../conf.d")
	s := &site{t: t, dir: t.TempDir()}
	s.must(err)
	s.start("check", "--conf", examples).exits(0)
}
