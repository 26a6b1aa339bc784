package main

import (
	"fmt"
	"runtime"
	"strings"
)

func ingestrTool() *tool {
	return &tool{
		name: "ingestr", role: rolePeer, program: "ingestr", command: ingestrCommand, isCurrent: "_scd_is_current",
		// It keeps no cursor, and can be given only a time. It follows the log of MySQL, but not of MariaDB.
		can: func(c benchCase) bool {
			if c.logged && c.engine == mariadb {
				return false
			}
			return c.engine != api && c.engine != csvFolder && (c.action == firstLoad || c.action == refresh && c.key != "id" || c.action == steady)
		},
		stream: func(j *job) []string {
			args, _ := ingestrCommand(j)
			return append(args, "--stream")
		},
	}
}

func ingestrCommand(j *job) ([]string, error) {
	strategy := "append"
	switch j.strategy {
	case "replace":
		strategy = "replace"
	case "upsert":
		strategy = "merge"
	case "history":
		strategy = "scd2"
	}
	if j.logged {
		strategy = "merge"
	}
	ingest := func(url, from, into string) []string {
		if j.logged {
			url = strings.Replace(url, "://", "+cdc://", 1)
		}
		args := []string{j.tool.program, "ingest", "--yes", "--progress", "log", "--no-load-timestamp", "--incremental-strategy", strategy,
			"--source-uri", url, "--source-table", from, "--dest-uri", j.warehouse.URL, "--dest-table", "public." + into}
		if strategy == "merge" || strategy == "scd2" {
			args = append(args, "--primary-key", strings.Join(j.primaryKey(), ","))
		}
		if j.since != "" {
			args = append(args, "--incremental-key", j.key, "--interval-start", j.since)
		}
		return args
	}
	switch {
	case j.tenants():
		return eachPart(j.parts, func(i int) []string {
			return ingest(j.urls[i], fmt.Sprintf("query:select *, '%s'::text as part from items", partName(i)), "items")
		}), nil
	case j.parts > 0:
		return eachPart(j.parts, func(i int) []string { return ingest(j.urls[0], partName(i), partName(i)) }), nil
	case j.engine == csvFile:
		return ingest("csv://"+j.source.fileAfter(0), "items", "items"), nil
	case j.engine == postgres:
		return ingest(j.urls[0], "public.items", "items"), nil
	}
	return ingest(j.urls[0], "items", "items"), nil
}

// eachPart runs the first command alone, since it makes what they share, and then one at a time on each core.
func eachPart(parts int, command func(part int) []string) []string {
	lanes := make([]string, min(runtime.NumCPU(), parts-1))
	for part := 1; part < parts; part++ {
		lanes[part%len(lanes)] += shellLine(command(part)...) + "\n"
	}
	script := shellLine(command(0)...) + "\n"
	for _, lane := range lanes {
		script += "(" + lane + ") & lanes+=($!)\n"
	}
	return shellScript(script + `for lane in "${lanes[@]}"; do wait "$lane"; done`)
}
