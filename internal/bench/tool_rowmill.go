package main

import (
	"context"
	"fmt"
	"strings"
)

func rowmillTool(program string) *tool {
	return &tool{name: "rowmill", role: roleRowmill, program: program, isCurrent: "_rowmill_valid_to is null", can: func(benchCase) bool { return true }, command: func(j *job) ([]string, error) {
		if j.loaded && j.action == verify {
			return j.rowmill("verify", "items"), nil
		}
		return j.rowmill("refresh", "--all"), j.write("bench.toml", rowmillConfig(j))
	}, stream: func(j *job) []string { return j.rowmill("run", "--listen", "127.0.0.1:0") }}
}

func (j *job) rowmill(args ...string) []string {
	return append([]string{j.tool.program, "--conf", j.dir, "--warehouse", j.warehouse.URL}, args...)
}

// rowmillConfig says what to load, and leaves every other setting at its default.
func rowmillConfig(j *job) string {
	var lines []string
	add := func(format string, values ...any) { lines = append(lines, fmt.Sprintf(format, values...)) }
	for i, url := range j.urls {
		add("[source.%s]\nurl = %q", partName(i), url)
	}
	add("[dataset.items]\nstrategy = %q", j.strategy)
	switch {
	case j.tenants():
		add("sources = ['p*']\ntable = 'items'\ninto = 'public.items'\nconstants = { part = '{source}' }")
	case j.parts > 0:
		add("source = 'p0'\ntables = ['%s']\ninto = 'public.{table}'", strings.Join(j.tables(), "', '"))
	case j.engine == api:
		add("source = 'p0'\nrequest = { path = '/0.json' }\nrecords = '.data[]'\npaging = { next_url = '.next' }\nprimary_key = 'id'\ninto = 'public.items'")
	case j.engine.hasFiles():
		add("source = 'p0'\nfiles = '*.csv'\nprimary_key = 'id'\ninto = 'public.items'")
	default:
		add("source = 'p0'\ntable = 'items'\ninto = 'public.items'")
	}
	if j.logged {
		add("follow = true")
	}
	if j.key != "" {
		add("key = %q", j.key)
	}
	if j.action == deletesInDaemon {
		add("deletes = { schedule = '@yearly' }")
	}
	return strings.Join(lines, "\n") + "\n"
}

// installRowmill makes rowmill's own schema, which happens once in a warehouse's life and is not timed.
func (j *job) installRowmill(ctx context.Context) error {
	_, err := j.run(ctx, j.rowmill("status"))
	return err
}
