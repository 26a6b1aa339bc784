package main

import "fmt"

// subscriptionTool is Postgres's own logical replication. Its subscription is enabled only during its turns.
func subscriptionTool() *tool {
	return &tool{
		name: "subscription", role: rolePeer, program: psql(),
		can: func(c benchCase) bool { return c.logged && c.engine == postgres },
		command: func(j *job) ([]string, error) {
			name := j.warehouse.Name
			if j.loaded {
				end := "$(" + j.sql(j.urls[0], "select pg_current_wal_flush_lsn()") + ")"
				caughtUp := awaitSQL(fmt.Sprintf("select latest_end_lsn >= current_setting('bench.goal')::pg_lsn from pg_stat_subscription where subname = '%s'", name))
				return shellScript(`PGOPTIONS="-c bench.goal=` + end + `" ` + j.sql(j.warehouse.URL, j.subscription("enable"), caughtUp, j.subscription("disable"))), nil
			}
			definitions, _ := j.shape.sql(postgres)
			return shellScript(j.sql(j.urls[0], "create publication "+name+" for table items") + "\n" + j.sql(j.warehouse.URL,
				"create table items ("+definitions+", primary key (id))",
				fmt.Sprintf("create subscription %s connection '%s' publication %[1]s with (binary = true)", name, j.urls[0]),
				awaitSQL("select every(srsubstate in ('s', 'r')) from pg_subscription_rel"), j.subscription("disable"))), nil
		},
		stream: func(j *job) []string {
			return shellScript(j.sql(j.warehouse.URL, j.subscription("enable")) + "\ntrap true INT; sleep infinity || true\n" + j.sql(j.warehouse.URL, j.subscription("disable")))
		},
	}
}

func (j *job) subscription(action string) string {
	return "alter subscription " + j.warehouse.Name + " " + action
}

// sql is the shell's line that runs statements in a database, each in a transaction of its own.
func (j *job) sql(url string, statements ...string) string {
	args := []string{j.tool.program, "-XqAt", "-v", "ON_ERROR_STOP=1", "-d", url}
	for _, statement := range statements {
		args = append(args, "-c", statement)
	}
	return shellLine(args...)
}

// awaitSQL returns once a query gives true.
func awaitSQL(query string) string {
	return "do $$ begin while (" + query + ") is not true loop perform pg_sleep(0.01); commit; end loop; end $$"
}
