// Package mysql reads from MySQL and MariaDB.
//
// go-sql-driver reads the address and logs in, over a connection that this package supplies. Statements are then
// sent, and their rows decoded, here. The library's rows take over three times the CPU time, and it cannot describe a
// statement without running it, tell BIT(1) from BIT(64) or a column from an expression, or bind a decimal.
package mysql

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql/driver"
	"errors"
	"slices"
	"sync/atomic"

	client "github.com/go-sql-driver/mysql"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// Driver is the driver for mysql:// and mariadb:// URLs, and for user:password@tcp(host:port)/database.
var Driver = drivers.Driver{Name: "mysql", Schemes: []string{"mysql", "mariadb"}, Open: open}

func open(settings drivers.Settings) (drivers.Source, error) {
	if err := settings.RefuseUnused(); err != nil {
		return nil, err
	}
	config, err := parseAddress(settings.URL)
	if err != nil {
		return nil, err
	}
	config.Passwd = cmp.Or(settings.Password, config.Passwd)
	config.Timeout = cmp.Or(config.Timeout, sqlsource.ConnectTimeout)
	if config.TLSConfig == "" {
		// This is what tls=preferred means.
		config.TLS, config.AllowFallbackToPlaintext = &tls.Config{InsecureSkipVerify: true}, true
	}
	config.Logger = &client.NopLogger{}
	config.AllowAllFiles, config.MultiStatements, config.InterpolateParams = false, false, false
	config.ReadTimeout, config.WriteTimeout = 0, 0
	// With 0 the library would ask the server, and the relay passes no rows.
	config.MaxAllowedPacket = maxPayload
	if err := config.Apply(client.EnableCompression(false)); err != nil {
		return nil, err
	}
	if _, err := client.NewConnector(config); err != nil {
		return nil, &drivers.SettingError{Key: "url", Err: err}
	}
	server := endpoint{config, sqlsource.Dial(settings)}
	opened := new(atomic.Pointer[openLog])
	return sqlsource.New(settings, sqlsource.Engine{
		Dialect:    dialect,
		Connect:    server.connect,
		ChangeLog:  func(source sqlsource.Reader) drivers.ChangeLog { return changeLog{source, server, opened} },
		PrimaryKey: primaryKey,
		AllColumns: allColumns,
		Grants:     grants,
		Catalog:    sqlsource.Relations(catalogSQL),
		Classify:   classify,
		Secrets:    []string{config.Passwd},
	}), nil
}

// retryableErrors are too many connections, a shutdown, faults of the network, a lock
// timeout, a deadlock, a killed query or connection, a table that was rebuilt, and an idle timeout.
var retryableErrors = []uint16{1040, 1203, 1226, 1053, 1158, 1159, 1160, 1161, 1205, 1213, 1317, 1927, 1412, 1615, 4031}

// isRefusal reports whether the server has sent an error with one of these numbers, or with any if none is given.
func isRefusal(err error, numbers ...uint16) bool {
	var server *client.MySQLError
	return errors.As(err, &server) && (len(numbers) == 0 || slices.Contains(numbers, server.Number))
}

func classify(err error) error {
	if isRefusal(err, retryableErrors...) ||
		errors.Is(err, client.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, context.DeadlineExceeded) {
		return drivers.Retryable(err)
	}
	return err
}
