package warehouse_test

import (
	"testing"

	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func TestSessionsDoNotCompileTheirQueries(t *testing.T) {
	db := testserver.Postgres(t)
	db.Exec("alter database " + db.Name + " set jit = on")
	address, err := warehouse.Parse(db.URL)
	if err != nil {
		t.Fatal(err)
	}
	pool, err := address.Pool("rowmill test", 1)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	var jit string
	if err := pool.QueryRow(t.Context(), "show jit").Scan(&jit); err != nil || jit != "off" {
		t.Errorf("jit is %q, and the error is %v", jit, err)
	}
}
