//go:build lite

package all

import (
	"fmt"

	"github.com/rowmill/rowmill/drivers"
)

var heavy = []drivers.Driver{
	leftOut("sqlserver"),
	leftOut("snowflake"),
	leftOut("mongodb", "mongodb+srv"),
	leftOut("redshift"),
	leftOut("bigquery"),
	leftOut("databricks"),
	leftOut("hive"),
	leftOut("oracle"),
	leftOut("hana"),
	leftOut("s3"),
}

// leftOut stands in for a driver, to tell whoever asks for it why it is missing.
func leftOut(name string, otherSchemes ...string) drivers.Driver {
	return drivers.Driver{Name: name, Schemes: append([]string{name}, otherSchemes...), Open: func(drivers.Settings) (drivers.Source, error) {
		return nil, fmt.Errorf(`this binary was built with the tag "lite", which leaves out the %s driver; use the full build`, name)
	}}
}
