package main

import (
	"fmt"
	"strings"
)

func pgloaderTool() *tool {
	return &tool{
		name: "pgloader", role: rolePeer, program: "pgloader",
		can: func(c benchCase) bool { return c.copiesAll() && c.engine != api && !c.engine.hasFiles() },
		command: func(j *job) ([]string, error) {
			// It builds the primary key alone, as the others do. With the default prefetch it can run out of heap.
			script := fmt.Sprintf("load database from %s into %s\nwith include drop, create tables, create no indexes, no foreign keys, reset no sequences, on error stop, prefetch rows = 10000\n",
				j.urls[0], j.warehouse.URL)
			switch j.engine {
			case postgres:
				// Its own spelling of timestamp(6) is a syntax error.
				script += "cast type \"timestamp without time zone\" to timestamp drop typemod\n"
			case mariadb:
				script += fmt.Sprintf("alter schema '%s' rename to 'public'\n", j.source.maria.Name)
			}
			if !j.keyless {
				var keys []string
				for _, table := range j.tables() {
					keys = append(keys, "$$ alter table public."+table+" add primary key (id) $$")
				}
				script += "after load do " + strings.Join(keys, ",\n")
			}
			return []string{j.tool.program, "--dynamic-space-size", "4096", "--root-dir", j.dir + "/", "bench.load"}, j.write("bench.load", script+";\n")
		},
	}
}
