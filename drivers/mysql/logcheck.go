package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/binlog"
)

func (l changeLog) Check(ctx context.Context, _ string, tables []drivers.Query) ([]error, error) {
	faults, err := l.check(ctx, tables)
	return faults, l.source.Fault(ctx, err)
}

func (l changeLog) check(ctx context.Context, tables []drivers.Query) (faults []error, err error) {
	c, err := l.endpoint.connectForLog(ctx)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	status, statusErr := c.status(ctx)
	if c.variables["log_bin"] != "ON" {
		faults = append(faults, errLogOff)
	}
	var grant grantError
	for _, err := range []error{statusErr, l.tryDump(ctx, status.end)} {
		if errors.As(err, &grant) {
			faults = append(faults, err)
		} else if err != nil && !errors.Is(err, errLogOff) {
			return nil, err
		}
	}
	settings, err := c.settingFaults(ctx, status)
	if err != nil {
		return nil, err
	}
	faults = append(faults, settings...)
	server, err := c.describeServer(ctx)
	if err != nil {
		return nil, err
	}
	if c.runsXA, err = c.hasRunXA(ctx); err != nil {
		return nil, err
	}
	followed := make([]drivers.FollowedTable, len(tables))
	for i, table := range tables {
		followed[i].Query = table
	}
	reports, err := l.newInspector(server).inspect(ctx, c, followed, 0)
	for _, report := range reports {
		faults = appendIfNew(faults, report.Fault)
	}
	// A report has only its table's first fault, which may hide this one.
	for _, schema := range l.schemasOf(server, tables) {
		faults = appendIfNew(faults, c.lockFault(ctx, schema))
	}
	return faults, cmp.Or(err, c.broken)
}

// appendIfNew leaves out a fault that is nil, or that has the same text as one in the list.
func appendIfNew(faults []error, fault error) []error {
	if fault == nil || slices.ContainsFunc(faults, func(listed error) bool { return listed.Error() == fault.Error() }) {
		return faults
	}
	return append(faults, fault)
}

// schemasOf lists the databases of some tables. If there are no tables, it lists the one in the source's address.
func (l changeLog) schemasOf(server binlog.Server, tables []drivers.Query) (schemas []string) {
	if own := l.endpoint.config.DBName; len(tables) == 0 && own != "" {
		return []string{own}
	}
	for _, table := range tables {
		if name, err := l.tableName(server, table); err == nil && !slices.Contains(schemas, name.Schema) {
			schemas = append(schemas, name.Schema)
		}
	}
	return schemas
}

// tryDump finds out whether the login may read the log. The server looks at that before it looks for the file.
func (l changeLog) tryDump(ctx context.Context, end binlog.Coordinates) error {
	c, err := l.endpoint.connectForLog(ctx)
	if err != nil {
		return err
	}
	d, err := c.startDump(ctx, binlog.Coordinates{File: end.File, Offset: max(end.Offset, 4)}, replica{})
	if err != nil {
		return err
	}
	defer d.Close()
	var lost binlog.LostError
	if _, err := d.Receive(); !errors.As(err, &lost) {
		return err
	}
	return nil
}

// settingFaults lists the settings under which ordinary changes would be missing from the log.
func (c *logConn) settingFaults(ctx context.Context, status logStatus) (faults []error, err error) {
	for _, setting := range [][2]string{{"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_value_options", ""}} {
		name, want := setting[0], setting[1]
		if c.variables[name] != want {
			faults = append(faults, fmt.Errorf("the server's %s is %s; %s", name, c.variables[name], c.remedy(name, want)))
		}
	}
	// These filters judge a TRUNCATE or ALTER by the session's default database, and so can hide one of any table.
	for _, filter := range [][2]string{{"binlog_do_db", status.only}, {"binlog_ignore_db", status.excluding}} {
		if filter[1] != "" {
			faults = append(faults, fmt.Errorf("the server filters its binary log by %s = %s, which can hide changes of any table; "+
				"remove that from its configuration, and restart it", filter[0], filter[1]))
		}
	}
	silent, err := c.isSilentReplica(ctx)
	if silent {
		faults = append(faults, fmt.Errorf("the server is a replica that does not log what it applies; put %s = ON in its configuration, and restart it", c.logUpdatesVariable()))
	}
	return faults, err
}

// remedy says how to change a variable for good.
func (c *logConn) remedy(name, value string) string {
	if c.isMariaDB() {
		return fmt.Sprintf("put %[1]s = %[2]s in the server's configuration, and run: set global %[1]s = '%[2]s'", name, value)
	}
	return fmt.Sprintf("run: set persist %s = '%s'", name, value)
}

func (c *logConn) logUpdatesVariable() string {
	if _, ok := c.variables["log_replica_updates"]; ok {
		return "log_replica_updates"
	}
	return "log_slave_updates"
}

func (c *logConn) isSilentReplica(ctx context.Context) (bool, error) {
	switch {
	case c.variables[c.logUpdatesVariable()] == "ON":
		return false, nil
	case c.isMariaDB():
		// SHOW REPLICA STATUS would need a further privilege here.
		rows, err := c.texts(ctx, "show global status like 'Slaves_running'")
		return c.variables["wsrep_on"] == "ON" || len(rows) > 0 && rows[0][1] != "0", err
	}
	rows, err := c.texts(ctx, "show replica status")
	if isRefusal(err, errPrivilegeNeeded) {
		// The same privilege shows the log's end, so its lack is reported already.
		return false, nil
	}
	return len(rows) > 0, err
}

// unlogged changes whenever MariaDB has replicated a transaction without logging it, however briefly it was a replica.
func (c *logConn) unlogged() string {
	if c.variables[c.logUpdatesVariable()] == "ON" {
		return ""
	}
	return c.variables["gtid_slave_pos"]
}

// hasRunXA reports whether the server is MariaDB, and has a prepared XA transaction or has committed one since it started.
func (c *logConn) hasRunXA(ctx context.Context) (bool, error) {
	if !c.isMariaDB() {
		return false, nil
	}
	results := c.batch(ctx, "xa recover", xaCommitsSQL)
	if err := firstError(results); err != nil {
		return false, err
	}
	return len(results[0].rows) > 0 || pairs(results[1].rows)["com_xa_commit"] != "0", nil
}

// lockFault is set if Begin could not lock a schema's tables. It asks for a table that does not exist, and so locks nothing.
func (c *logConn) lockFault(ctx context.Context, schema string) error {
	if c.isMariaDB() && !c.runsXA {
		return nil
	}
	if tried := c.batch(ctx, "lock tables "+quote(schema)+".`rowmill has no such table` read", "unlock tables"); isRefusal(tried[0].err, errDatabaseDenied) {
		return c.lacksLock(schema)
	}
	return nil
}

func (c *logConn) lacksLock(schema string) error {
	return c.lacks("lock a table for the moment in which its load begins", "lock tables", quote(schema)+".*")
}
