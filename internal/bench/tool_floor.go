package main

import (
	"os/exec"
	"path/filepath"
	"strings"
)

// floorTool pipes binary COPY from one psql to another and then adds the primary key. Whatever
// the case, it is a first load of the reference table, which is in Postgres. For a single CSV file it is psql's \copy of that file, with the types given.
func floorTool() *tool {
	return &tool{
		name: "floor", role: roleFloor, program: psql(),
		can: func(c benchCase) bool {
			return c.action == firstLoad || c.strategy == "replace" && !c.logged || c.action == deletesInDaemon
		},
		command: func(j *job) ([]string, error) {
			definitions, _ := j.shape.sql(postgres)
			from, key := j.source.reference.URL, strings.Join(j.primaryKey(), ", ")
			if j.distant {
				from = j.urls[0]
			}
			if j.parts > 0 {
				definitions, key = definitions+", part text", "part, id"
			}
			load := "copy items from stdin (format binary, freeze)"
			if j.engine == csvFile {
				load = `\copy items from '` + j.source.fileAfter(0) + "' (format csv, header, freeze)"
			}
			write := []string{j.tool.program, "-Xq1", "-v", "ON_ERROR_STOP=1", "-d", j.warehouse.URL,
				"-c", "create table items (" + definitions + ")", "-c", load}
			if key != "" {
				write = append(write, "-c", "alter table items add primary key ("+key+")")
			}
			if j.engine == csvFile {
				return write, nil
			}
			read := shellLine(j.tool.program, "-Xq", "-d", from, "-c", "copy items to stdout (format binary)")
			return shellScript(read + " | " + shellLine(write...)), nil
		},
	}
}

// psql goes past the Perl wrapper that Debian has on PATH, whose start would count toward the floor.
func psql() string {
	if folder, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		if path, err := exec.LookPath(filepath.Join(strings.TrimSpace(string(folder)), "psql")); err == nil {
			return path
		}
	}
	return "psql"
}
