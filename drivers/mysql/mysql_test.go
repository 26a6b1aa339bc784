package mysql_test

import (
	"context"
	"database/sql"
	"net/url"
	"strings"
	"testing"

	client "github.com/go-sql-driver/mysql"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/mysql"
	"github.com/rowmill/rowmill/drivers/sqlsource"
	"github.com/rowmill/rowmill/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func onEach(t *testing.T, test func(*testing.T, *testserver.Database)) {
	t.Parallel()
	aloneOnEach(t, test)
}

// aloneOnEach is for a test that changes a server's settings, or that others would see in its binary log.
func aloneOnEach(t *testing.T, test func(*testing.T, *testserver.Database)) {
	for name, start := range map[string]func(testing.TB) *testserver.Database{
		"MariaDB": testserver.MariaDB, "MySQL": testserver.MySQL, "MySQL9": testserver.MySQL9,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

func TestConformance(t *testing.T) {
	if address := drivertest.URL(mysql.Driver); address != "" {
		suite(t, address).Run(t)
		return
	}
	onEach(t, func(t *testing.T, db *testserver.Database) { suite(t, db.URL).Run(t) })
}

// admin connects without the driver under test.
func admin(t *testing.T, address string) *sql.DB {
	u, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	config := client.NewConfig()
	config.Net, config.Addr, config.DBName, config.User, config.TLSConfig = "tcp", u.Host, u.Path[1:], u.User.Username(), "preferred"
	config.Passwd, _ = u.User.Password()
	config.Params = map[string]string{"sql_mode": "'NO_BACKSLASH_ESCAPES,ALLOW_INVALID_DATES'", "time_zone": "'+05:30'"}
	connector, err := client.NewConnector(config)
	if err != nil {
		t.Fatal(err)
	}
	db := sql.OpenDB(connector)
	t.Cleanup(func() { db.Close() })
	return db
}

func suite(t *testing.T, address string) drivertest.Suite {
	admin := admin(t, address)
	scan := func(t *testing.T, query string) (text string) {
		if err := admin.QueryRow(query).Scan(&text); err != nil {
			t.Fatal(err)
		}
		return text
	}
	fixtures := drivertest.SQL{
		Exec:  func(sql string) error { _, err := admin.ExecContext(context.Background(), sql); return err },
		Quote: sqlsource.QuoteWith("`", "`"), Integer: "bigint", Text: "varchar(200) charset utf8mb4", Timestamp: "datetime(3)",
	}
	return drivertest.Suite{
		Driver: mysql.Driver, Settings: drivers.Settings{URL: address},
		Create: fixtures.Create, Insert: fixtures.Insert, Store: fixtures.Store, Quote: fixtures.Quote,
		Values: values(strings.Contains(scan(t, "select version()"), "MariaDB")),
		Writes: []string{"select * from {table} for update", "select 1 into @kept", "load data local infile 'rows.csv' into table {table}"},
		Slow:   drivertest.Text(t, "select sleep(600) as slept"),
		Running: func(t *testing.T) bool {
			return scan(t, "select count(*) from information_schema.processlist where state = 'User sleep' and db = database()") != "0"
		},
		WrongPassword: func(password string) drivers.Settings { return drivers.Settings{URL: address, Password: password} },
	}
}

// orders is a database with a table of 200,000 orders.
func orders(b *testing.B) *testserver.Database {
	db := testserver.MariaDB(b)
	db.Exec(`create table orders (id bigint primary key, customer_id int, status varchar(16), quantity smallint, total decimal(12,2), weight double,
			paid tinyint(1), ordered_on date, created_at datetime(6), updated_at datetime(6), email varchar(80), note text) charset utf8mb4;
		insert into orders select seq, seq % 100003, 'shipped', seq % 40, seq * 104729 % 10000000 / 100, seq / 8, seq % 2,
			date '2024-01-01' + interval seq % 730 day, now(6) + interval seq second, now(6), concat('user', seq, '@example.com'),
			concat('Größe ', md5(seq), ' ', md5(seq + 1))
		from seq_1_to_200000`)
	return db
}

func BenchmarkRead(b *testing.B) {
	db := orders(b)
	drivertest.Benchmark(b, drivertest.Open(b, mysql.Driver, drivers.Settings{URL: db.URL}), drivers.Selection{Table: "orders"})
}
