//go:build !lite

package all

import (
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/bigquery"
	"github.com/rowmill/rowmill/drivers/databricks"
	"github.com/rowmill/rowmill/drivers/files/s3"
	"github.com/rowmill/rowmill/drivers/hana"
	"github.com/rowmill/rowmill/drivers/hive"
	"github.com/rowmill/rowmill/drivers/mongodb"
	"github.com/rowmill/rowmill/drivers/oracle"
	"github.com/rowmill/rowmill/drivers/redshift"
	"github.com/rowmill/rowmill/drivers/snowflake"
	"github.com/rowmill/rowmill/drivers/sqlserver"
)

var heavy = []drivers.Driver{
	sqlserver.Driver,
	snowflake.Driver,
	mongodb.Driver,
	redshift.Driver,
	bigquery.Driver,
	databricks.Driver,
	hive.Driver,
	oracle.Driver,
	hana.Driver,
	s3.Driver,
}
