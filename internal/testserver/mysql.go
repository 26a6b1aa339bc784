package testserver

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/rowmill/rowmill/daemon/localpg/child"
)

const mysqlUser = "tester"

// mysqlInstance is MySQL or MariaDB.
type mysqlInstance struct {
	program, dir, password string
	args                   []string
	port                   int

	mu      sync.Mutex
	process *os.Process
	exited  <-chan struct{}
}

func startMySQL(ctx context.Context, engine Engine, dir string, options Options) (instance, error) {
	m := &mysqlInstance{dir: dir, password: rand.Text()}
	m.args = []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir}
	if os.Geteuid() == 0 {
		m.args = append(m.args, "--user=root")
	}
	settings := map[string]string{
		"bind_address": "127.0.0.1", "socket": filepath.Join(dir, "socket"), "skip_name_resolve": "ON",
		"default_time_zone": "+05:30", "character_set_server": "utf8mb4",
		"max_connections": "300", "max_allowed_packet": "256M", "init_file": filepath.Join(dir, "init.sql"),
	}
	if !options.Durable {
		m.args = append(m.args, "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--performance-schema=OFF",
			"--loose-innodb-log-file-size=16M", "--loose-debug-no-sync", "--innodb-flush-method=nosync")
		// A test may follow the binary log. A benchmark has one only if its settings ask for it.
		maps.Copy(settings, map[string]string{"log_bin": "binlog", "binlog_format": "ROW", "sync_binlog": "0"})
	}
	initialize, err := m.findPrograms(ctx, engine)
	if err != nil {
		return nil, err
	}
	if output, err := initialize.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", initialize.Path, err, output)
	}
	account := fmt.Sprintf("create user if not exists %[1]s@'%%' identified by '%[2]s';\n"+
		"grant all on *.* to %[1]s@'%%' with grant option;\n", mysqlUser, m.password)
	if err := os.WriteFile(settings["init_file"], []byte(account), 0o600); err != nil {
		return nil, err
	}
	maps.Copy(settings, options.Settings)
	if settings["log_bin"] == "" {
		delete(settings, "log_bin")
		m.args = append(m.args, "--skip-log-bin")
	}
	for name, value := range settings {
		m.args = append(m.args, "--"+name+"="+value)
	}
	for attempt := 0; ; attempt++ {
		if m.port, err = child.FreePort(); err != nil {
			return nil, err
		}
		if err := m.Restart(ctx); !errors.Is(err, child.ErrPortTaken) || attempt == 5 {
			return m, err
		}
	}
}

// findPrograms returns the command that makes the data folder.
func (m *mysqlInstance) findPrograms(ctx context.Context, engine Engine) (initialize *exec.Cmd, err error) {
	if engine != EngineMariaDB {
		// The mysqld on PATH may well be MariaDB's.
		m.program, err = findInInstallation(string(engine), "mysqld")
		m.args = append(m.args, "--mysqlx=OFF")
		return exec.CommandContext(ctx, m.program, append(m.args, "--initialize", "--skip-log-bin")...), err
	}
	if m.program, err = FindProgram(string(engine), "mariadbd"); err != nil {
		return nil, err
	}
	installer, err := FindProgram(string(engine), "mariadb-install-db")
	return exec.CommandContext(ctx, installer, append(m.args, "--skip-test-db", "--skip-name-resolve")...), err
}

func (m *mysqlInstance) Port() int    { return m.port }
func (m *mysqlInstance) Stop() error  { m.end(syscall.SIGTERM); return nil }
func (m *mysqlInstance) Crash() error { m.end(syscall.SIGKILL); return nil }

func (m *mysqlInstance) end(signal syscall.Signal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.process != nil {
		_ = m.process.Signal(signal)
		<-m.exited
	}
}

func (m *mysqlInstance) Restart(ctx context.Context) error { return m.restartWith(ctx) }

// RestartWithoutBinlog has MySQL or MariaDB keep no binary log until the next Restart.
func (s *Server) RestartWithoutBinlog(ctx context.Context) error {
	return s.instance.(*mysqlInstance).restartWith(ctx, "--skip-log-bin")
}

func (m *mysqlInstance) restartWith(ctx context.Context, args ...string) error {
	m.end(syscall.SIGTERM)
	m.mu.Lock()
	defer m.mu.Unlock()
	log, err := os.Create(filepath.Join(m.dir, "server.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(m.program, slices.Concat(m.args, args, []string{"--port=" + strconv.Itoa(m.port)})...)
	cmd.Stdout, cmd.Stderr = log, log
	if m.exited, err = child.Start(cmd, true); err != nil {
		return err
	}
	m.process = cmd.Process
	for {
		err := m.administer(ctx, "select 1")
		if err == nil {
			return nil
		}
		select {
		case <-m.exited:
			return child.Failure(m.program, log.Name())
		case <-ctx.Done():
			_ = m.process.Kill()
			<-m.exited
			return fmt.Errorf("%s did not start: %w", m.program, err)
		case <-time.After(25 * time.Millisecond):
		}
	}
}

func (m *mysqlInstance) DatabaseURL(name string) string {
	return fmt.Sprintf("mysql://%s:%s@%s/%s", mysqlUser, m.password, child.Address(m.port), name)
}

func (m *mysqlInstance) CreateDatabase(ctx context.Context, name string) (string, error) {
	return m.DatabaseURL(name), m.administer(ctx, "create database if not exists `"+name+"`")
}

func (m *mysqlInstance) administer(ctx context.Context, sql string) error {
	c, err := m.connect("")
	if err != nil {
		return err
	}
	defer c.close()
	_, err = c.rows(ctx, sql)
	return err
}

// Follower makes a login with just the grants that the manual gives for following a MySQL or MariaDB database, and returns its URL.
func (d *Database) Follower() string {
	d.t.Helper()
	login := d.parsedURL()
	user, password := "follower_"+d.Name, rand.Text()
	login.User = url.UserPassword(user, password)
	grants := `grant replication slave, replication client on *.* to %[1]s; grant select, lock tables on %[3]s.* to %[1]s;
		grant select on performance_schema.metadata_locks to %[1]s; grant select on performance_schema.threads to %[1]s`
	if strings.Contains(d.Rows("select version()")[0], "MariaDB") {
		grants = "grant replication slave, binlog monitor on *.* to %[1]s; grant select on %[3]s.* to %[1]s"
	}
	d.Exec(fmt.Sprintf("create user %[1]s identified by '%[2]s'; "+grants, user, password, d.Name))
	return login.String()
}

// ExecAlone is Exec on a new connection to MySQL or MariaDB, which is then closed with whatever the statements have set.
func (d *Database) ExecAlone(statements string) {
	d.t.Helper()
	pool := sql.OpenDB(d.client.(mysqlClient).connector)
	defer pool.Close()
	if _, err := pool.Exec(statements); err != nil {
		d.t.Fatalf("%v\nin: %.1000s", err, statements)
	}
}

type mysqlClient struct {
	pool      *sql.DB
	connector driver.Connector
}

func (m *mysqlInstance) connect(database string) (client, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName = mysqlUser, m.password, database
	config.Net, config.Addr = "tcp", child.Address(m.port)
	config.MultiStatements, config.MaxAllowedPacket, config.Logger = true, 256<<20, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return mysqlClient{sql.OpenDB(connector), connector}, nil
}

func (c mysqlClient) rows(ctx context.Context, sql string) (rows []string, err error) {
	result, err := c.pool.QueryContext(ctx, sql)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	for more := true; more; more = result.NextResultSet() {
		names, _ := result.Columns()
		columns, targets := make([][]byte, len(names)), make([]any, len(names))
		for i := range columns {
			targets[i] = &columns[i]
		}
		for result.Next() {
			if err := result.Scan(targets...); err != nil {
				return nil, err
			}
			rows = append(rows, joinRow(columns))
		}
	}
	return rows, result.Err()
}

func (c mysqlClient) close() { c.pool.Close() }
