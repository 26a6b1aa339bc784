package application

import (
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

// dialect has what differs between the servers. The statements are formats for fmt.Sprintf.
type dialect struct {
	name     string
	database func(testing.TB) *testserver.Database
	// allTables is the pattern that matches the application's tables, and schema is SQL for where they are.
	allTables, schema string
	// timestamp is the type of a date and time with no zone.
	timestamp string
	// createEnum takes the labels. So does enumType, which is the column's type.
	createEnum, enumType string
	// renameLabel takes the table, the old label, the new one, the labels before and the labels after.
	renameLabel string
	// retype takes the table, the column and its new type.
	retype string
	// replacePrimaryKey takes the table, the name of its constraint and the new columns.
	replacePrimaryKey string
	// logWholeRows takes a table that has no primary key, and lets it be followed.
	logWholeRows string
}

var postgres = dialect{
	name: "Postgres", database: logicalPostgres, allTables: "public.*", schema: "current_schema()", timestamp: "timestamp",
	createEnum:        `drop type if exists status; create type status as enum (%s)`,
	enumType:          `status /* %s */`,
	renameLabel:       `alter type status rename value '%[2]s' to '%[3]s'`,
	retype:            `alter table %[1]s alter %[2]s drop default, alter %[2]s type %[3]s using %[2]s::%[3]s`,
	replacePrimaryKey: `alter table %[1]s drop constraint %[2]s, add constraint %[2]s primary key (%[3]s)`,
	logWholeRows:      `alter table %s replica identity full`,
}

func logicalPostgres(t testing.TB) *testserver.Database {
	return testserver.Logical(t, testserver.EnginePostgres)
}

var mariaDB = dialect{
	name: "MariaDB", database: testserver.MariaDB, allTables: "*", schema: "database()", timestamp: "datetime",
	createEnum: `do 0 /* %s */`,
	enumType:   `enum(%s)`,
	renameLabel: `alter table %[1]s modify status enum(%[4]s, '%[3]s');
		update %[1]s set status = '%[3]s' where status = '%[2]s';
		alter table %[1]s modify status enum(%[5]s)`,
	retype:            `alter table %[1]s modify %[2]s %[3]s`,
	replacePrimaryKey: `alter table %[1]s drop primary key, add primary key (%[3]s)`,
	logWholeRows:      `do 0 /* %s */`,
}
