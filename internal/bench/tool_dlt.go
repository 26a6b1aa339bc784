package main

import (
	_ "embed"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
)

//go:embed tool_dlt.py
var dltPipeline string

// dltTool runs a pipeline in the Python environment that the dlt on PATH belongs to.
func dltTool() *tool {
	t := &tool{
		name: "dlt", role: rolePeer, program: "dlt",
		versionArgs: []string{"-c", "import dlt, psycopg2, pyarrow, pymysql, sqlalchemy; print(dlt.__version__)"},
		env:         []string{"RUNTIME__LOG_LEVEL=ERROR", "LOAD__DELETE_COMPLETED_JOBS=true", "DATA_WRITER__DISABLE_COMPRESSION=true"},
		can: func(c benchCase) bool {
			return c.action <= refresh && c.strategy != "history" && !c.engine.hasFiles() && !c.logged
		},
		command: func(j *job) ([]string, error) {
			settings, err := json.Marshal(struct {
				URLs, Tables, PrimaryKey []string
				Warehouse, Strategy, Key string
			}{j.urls, j.tables(), j.primaryKey(), j.warehouse.URL, j.strategy, j.key})
			if err != nil {
				return nil, err
			}
			return []string{j.tool.program, "pipeline.py", string(settings), strconv.Itoa(runtime.NumCPU())}, j.write("pipeline.py", dltPipeline)
		},
	}
	if launcher, err := exec.LookPath("dlt"); err == nil {
		launcher, _ = filepath.EvalSymlinks(launcher)
		if t.program, err = exec.LookPath(filepath.Join(filepath.Dir(launcher), "python3")); err != nil {
			t.program = "python3"
		}
	}
	return t
}
