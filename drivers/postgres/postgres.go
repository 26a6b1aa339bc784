// Package postgres reads from PostgreSQL. Rows pass through undecoded.
package postgres

import (
	"cmp"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/libpq"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// Driver is the driver for postgres:// URLs.
var Driver = drivers.Driver{Name: "postgres", Schemes: []string{"postgres", "postgresql"}, Open: open}

func open(settings drivers.Settings) (drivers.Source, error) {
	if err := settings.RefuseUnused(); err != nil {
		return nil, err
	}
	address, config, err := parse(settings)
	if err != nil {
		return nil, err
	}
	server := &server{address: address, config: config}
	if server.rowSecurity, err = takeRowSecurity(config); err != nil {
		return nil, err
	}
	return sqlsource.New(settings, sqlsource.Engine{
		Dialect:      dialect,
		Connect:      server.connect,
		PrimaryKey:   primaryKey,
		Grants:       grants,
		Catalog:      catalog,
		Transactions: openTransactions,
		ChangeLog: func(source sqlsource.Reader) drivers.ChangeLog {
			return &changeLog{server: server, source: source, publication: settings.Publication, unbounded: settings.UnboundedLog}
		},
		Classify: classify,
		Secrets:  []string{config.Password},
	}), nil
}

// Config is how to connect with these settings. The URL's scheme is not looked at.
func Config(settings drivers.Settings) (*pgconn.Config, error) {
	_, config, err := parse(settings)
	return config, err
}

func parse(settings drivers.Settings) (libpq.Address, *pgconn.Config, error) {
	address, err := libpq.Parse(settings.URL, settings.Dial)
	if err != nil {
		return address, nil, &drivers.SettingError{Key: "url", Err: err}
	}
	config := address.Config()
	config.Password = cmp.Or(settings.Password, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, sqlsource.ConnectTimeout)
	return address, config, nil
}
