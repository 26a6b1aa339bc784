package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/binlog"
)

// logConn is a connection for following the log. It is outside the pool, so that it never waits for a table's load to end.
type logConn struct {
	*conn
	// variables are the server's global ones, as they were last read.
	variables map[string]string
	// account is the login as GRANT names it.
	account string
	// padsChars says that a read gives a CHAR its full length.
	padsChars bool
	// runsXA says that a check has found signs of XA transactions, during which MariaDB too must lock a table to load it.
	runsXA bool
	// clockAhead is how far the server's clock is ahead of ours.
	clockAhead time.Duration
}

const variablesSQL = `show global variables where variable_name in ('version', 'hostname', 'port', 'server_id', 'server_uuid', 'lower_case_table_names',
'log_bin', 'binlog_format', 'binlog_row_image', 'binlog_row_metadata', 'binlog_row_value_options',
'log_slave_updates', 'log_replica_updates', 'gtid_slave_pos', 'wsrep_on')`

// The server's errors that following looks for.
const (
	errDatabaseDenied, errAccessDenied, errTableDenied, errColumnDenied, errNoTable = 1044, 1045, 1142, 1143, 1146
	errLockTimeout, errPrivilegeNeeded, errReadingLog                               = 1205, 1227, 1236
	errServerFull, errUserFull, errUserLimit                                        = 1040, 1203, 1226
)

// lockWaitSeconds is how long a logConn waits for a table.
const lockWaitSeconds = 2

func (e endpoint) connectForLog(ctx context.Context) (*logConn, error) {
	ctx, cancel := context.WithTimeout(ctx, e.config.Timeout)
	defer cancel()
	plain, err := e.connect(ctx)
	if err != nil {
		return nil, err
	}
	c := &logConn{conn: plain.(*conn)}
	results := c.batch(ctx, "select current_user(), @@sql_mode, unix_timestamp(now(6))", variablesSQL,
		fmt.Sprint("set session sql_mode = '', session sql_quote_show_create = 1, session autocommit = 1, session lock_wait_timeout = ", lockWaitSeconds))
	if err := firstError(results); err != nil {
		_ = c.Close()
		return nil, err
	}
	session := results[0].rows[0]
	at := strings.LastIndexByte(session[0], '@')
	c.account = literal(session[0][:max(at, 0)]) + "@" + literal(session[0][at+1:])
	c.padsChars = strings.Contains(session[1], "PAD_CHAR_TO_FULL_LENGTH")
	now, _ := strconv.ParseFloat(session[2], 64)
	c.clockAhead = time.Until(time.UnixMicro(int64(now * 1e6)))
	c.variables = pairs(results[1].rows)
	return c, nil
}

// now is the time by the server's clock.
func (c *logConn) now() time.Time { return time.Now().Add(c.clockAhead) }

func (c *logConn) isMariaDB() bool { return strings.Contains(c.variables["version"], "MariaDB") }

func (c *logConn) foldsNames() bool { return c.variables["lower_case_table_names"] != "0" }

// serverName differs between two servers that answer at one address.
func (c *logConn) serverName() string {
	return strings.Join([]string{c.variables["hostname"], c.variables["port"], c.variables["server_id"], c.variables["server_uuid"]}, " ")
}

func (c *logConn) describeServer(ctx context.Context) (binlog.Server, error) {
	server := binlog.Server{
		IsMariaDB:      c.isMariaDB(),
		FoldsNames:     c.foldsNames(),
		UTF8Collations: map[uint16]bool{},
	}
	rows, err := c.texts(ctx, "select id from information_schema.collations where character_set_name like 'utf8%'")
	for _, row := range rows {
		id, _ := strconv.ParseUint(row[0], 10, 16)
		server.UTF8Collations[uint16(id)] = true
	}
	return server, err
}

// logStatus is where the log ends, and what it leaves out.
type logStatus struct {
	end             binlog.Coordinates
	only, excluding string
}

var errLogOff = fmt.Errorf("%w; put log_bin = binlog in its configuration, and restart it", drivers.ErrLogOff)

func (c *logConn) status(ctx context.Context) (logStatus, error) {
	statement, privilege := "show binary log status", "replication client"
	if version := c.variables["version"]; c.isMariaDB() {
		statement, privilege = "show master status", "binlog monitor"
	} else if strings.HasPrefix(version, "8.0.") {
		statement = "show master status"
	}
	rows, err := c.texts(ctx, statement)
	switch {
	case isRefusal(err, errPrivilegeNeeded):
		return logStatus{}, c.lacks("see where the binary log ends", privilege, "*.*")
	case err != nil:
		return logStatus{}, err
	case len(rows) == 0:
		return logStatus{}, errLogOff
	}
	offset, err := strconv.ParseUint(rows[0][1], 10, 64)
	return logStatus{binlog.Coordinates{File: rows[0][0], Offset: offset}, rows[0][2], rows[0][3]}, err
}

// grantError is a privilege that the login lacks.
type grantError struct{ error }

func (c *logConn) lacks(ability, privilege, on string) error {
	return grantError{fmt.Errorf("the login may not %s; run: grant %s on %s to %s", ability, privilege, on, c.account)}
}

// logFile is a file of the log, with its size as the offset.
type logFile = binlog.Coordinates

func (c *logConn) files(ctx context.Context) (files []logFile, err error) {
	rows, err := c.texts(ctx, "show binary logs")
	for _, row := range rows {
		size, _ := strconv.ParseUint(row[1], 10, 64)
		files = append(files, logFile{File: row[0], Offset: size})
	}
	return files, err
}

// bytesAfter is how much of the files lies after a position.
func bytesAfter(files []logFile, from drivers.LogPosition) (total int64) {
	for _, file := range files {
		if end := file.Position(); end > from {
			total += int64(min(uint64(end-from), file.Offset))
		}
	}
	return total
}

func hasFile(files []logFile, name string) bool {
	return slices.ContainsFunc(files, func(file logFile) bool { return file.File == name })
}
