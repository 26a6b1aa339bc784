// Package all registers the drivers. Building with the tag "lite" leaves out those with heavy client libraries.
package all

import (
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/files/dir"
	"github.com/rowmill/rowmill/drivers/files/sftp"
	"github.com/rowmill/rowmill/drivers/httpapi"
	"github.com/rowmill/rowmill/drivers/httpapi/dynamics"
	"github.com/rowmill/rowmill/drivers/httpapi/googleads"
	"github.com/rowmill/rowmill/drivers/httpapi/monday"
	"github.com/rowmill/rowmill/drivers/httpapi/netsuite"
	"github.com/rowmill/rowmill/drivers/mysql"
	"github.com/rowmill/rowmill/drivers/postgres"
	"github.com/rowmill/rowmill/drivers/sqlite"
)

// Drivers are all that a source can name.
var Drivers = append([]drivers.Driver{
	postgres.Driver,
	mysql.Driver,
	sqlite.Driver,
	dir.Driver,
	sftp.Driver,
	httpapi.Driver,
	dynamics.Driver,
	monday.Driver,
	netsuite.Driver,
	googleads.Driver,
}, heavy...)
