package main

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

// switchOver has a daemon follow a table on one server, and then leads the source's address to another, while the
// first stays up. Both have a database and a login of the switchedName. The old table has the row 1, and the new one the row 2.
// lockLogin is the statement with which a server comes to refuse that login. emptyPromoted deletes the row 2.
func switchOver(t *testing.T, scheme string, old, promoted *testserver.Database, lockLogin string, emptyPromoted func()) {
	t.Helper()
	proxy := testserver.NewProxy(t, old.Address())
	s := &site{t: t, dir: t.TempDir(), warehouse: testwarehouse.New(t), source: old}
	s.env = []string{"ROWMILL_WAREHOUSE=" + s.warehouse.URL, fmt.Sprintf("SHOP_URL=%s://%[2]s:secret@%[3]s/%[2]s", scheme, switchedName(old), proxy.Address())}
	s.write("conf.d/shop.toml", shopSource)
	s.write("conf.d/datasets.toml", followed("items", "items", "replace"))
	s.daemon()
	s.await(`select health from rowmill.datasets`, "ok")
	s.run("refresh items", 0)
	s.want(`select id from shop.items`, "1")

	proxy.Redirect(promoted.Address())
	s.run("refresh items", 0)
	s.want(`select id from shop.items`, "2")

	// A change that arrives with no refresh shows that the daemon is reading the new server's log.
	emptyPromoted()
	s.await(`select count(*) from shop.items`, "0")

	// The server that is being read must not answer for another one that refuses the login.
	old.Exec(lockLogin)
	proxy.Redirect(old.Address())
	s.await(`select health from rowmill.datasets`, "failing")
}

func switchedName(old *testserver.Database) string { return "switched_" + old.Name }

func TestARefreshFollowsAMySQLFailoverThatLeavesTheOldServerUp(t *testing.T) {
	t.Parallel()
	old, promoted := testserver.MySQL(t), testserver.MySQL9(t)
	for i, server := range []*testserver.Database{old, promoted} {
		server.Exec(fmt.Sprintf(`create database %[1]s; create table %[1]s.items (id int primary key); insert into %[1]s.items values (%[2]d);
			create user %[1]s identified by 'secret'; grant all on *.* to %[1]s`, switchedName(old), i+1))
	}
	switchOver(t, "mysql", old, promoted, `alter user `+switchedName(old)+` account lock`, func() {
		promoted.Exec(`delete from ` + switchedName(old) + `.items`)
	})
}

func TestARefreshFollowsAPostgresFailoverThatLeavesTheOldServerUp(t *testing.T) {
	t.Parallel()
	old, promoted := testserver.Logical(t, testserver.EnginePostgres), testserver.Logical(t, testserver.EnginePostgres18)
	name := switchedName(old)
	exec := func(server *testserver.Database, sql string) {
		conn, err := pgx.Connect(t.Context(), fmt.Sprintf("postgres://%[1]s:secret@%[2]s/%[1]s", name, server.Address()))
		if err != nil {
			t.Fatal(err)
		}
		_, err = conn.Exec(t.Context(), sql)
		_ = conn.Close(t.Context())
		if err != nil {
			t.Fatal(err)
		}
	}
	for i, server := range []*testserver.Database{old, promoted} {
		server.Exec(`create role ` + name + ` login superuser password 'secret'`)
		server.Exec(`create database ` + name)
		exec(server, fmt.Sprintf(`create table items (id int primary key); insert into items values (%d)`, i+1))
	}
	switchOver(t, "postgres", old, promoted, `alter role `+name+` nologin`, func() { exec(promoted, `delete from items`) })
}
