package application

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testbinary"
	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

// rowmill is a daemon with a warehouse of its own. The test reaches it only by its config, its commands and its views.
type rowmill struct {
	t         *testing.T
	warehouse *testserver.Database
	dir       string
	env       []string
	daemon    *exec.Cmd
}

func startRowmill(t *testing.T, sourceURL, config string) *rowmill {
	r := &rowmill{t: t, warehouse: testwarehouse.New(t), dir: t.ArtifactDir()}
	r.env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ROWMILL_") })
	r.env = append(r.env, "ROWMILL_CONF="+r.dir, "ROWMILL_WAREHOUSE="+r.warehouse.URL, "SHOP_URL="+sourceURL)
	r.writeConfig(config)
	log, err := os.Create(filepath.Join(r.dir, "daemon.log"))
	must(t, err)
	defer log.Close()
	r.daemon = r.command("run --listen 127.0.0.1:0")
	r.daemon.Stderr = log
	testserver.Process(t, r.daemon)
	return r
}

func (r *rowmill) writeConfig(config string) {
	must(r.t, os.WriteFile(filepath.Join(r.dir, "shop.toml"), []byte(config), 0o600))
}

// reconfigure returns once the daemon has loaded the new config.
func (r *rowmill) reconfigure(config string) {
	r.writeConfig(config)
	before := r.warehouse.Rows(`select now()`)[0]
	must(r.t, r.daemon.Process.Signal(syscall.SIGHUP))
	r.await(`select from rowmill.daemons where loaded_at > ` + quote(before))
}

// command has the shell split the line, as it would one that a user has pasted from a message.
func (r *rowmill) command(line string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", `exec "$0" `+line, testbinary.Path(r.t))
	cmd.Env = r.env
	return cmd
}

// run runs a command, and waits for any job that the daemon has begun meanwhile. The command may report a failed job, but must not be a wrong call.
func (r *rowmill) run(line string) (output string, succeeded bool) {
	printed, err := r.command(line).CombinedOutput()
	if exit, exited := errors.AsType[*exec.ExitError](err); err != nil && (!exited || exit.ExitCode() != 1) {
		r.t.Fatalf("rowmill %s: %v\n%s", line, err, printed)
	}
	r.await(`select where not exists (select from rowmill.jobs where state in ('available', 'running'))`)
	return string(printed), err == nil
}

// await waits for a query to return a row.
func (r *rowmill) await(query string) {
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
		rows, err := r.warehouse.Query(r.t.Context(), query)
		if err == nil && len(rows) > 0 {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("no row (error: %v) from: %s", err, query)
		}
	}
}

// work is one kind of scheduled work. The test asks for it by a command, so that it need not wait for the clock.
type work struct {
	name string
	do   func(*rowmill)
}

var (
	refresh       = work{"refresh", func(r *rowmill) { r.run("refresh --all") }}
	scheduledWork = []work{
		refresh,
		{"delete check", func(r *rowmill) { r.run("refresh --all --deletes") }},
		{"reconcile", func(r *rowmill) {
			scheduled := r.warehouse.Rows(`select name from rowmill.datasets where reconcile is not null order by name`)
			r.run("refresh --reconcile " + strings.Join(scheduled, " "))
		}},
	}
)

// status is a row of rowmill.datasets.
type status struct {
	Name   string `json:"name"`
	Target string `json:"target"`
	Health string `json:"health"`
	Detail string `json:"health_detail"`
	Error  string `json:"last_error"`
}

func (s status) String() string {
	return fmt.Sprintf("%s is %s: %s\n%s", s.Name, s.Health, s.Detail, s.Error)
}

func (r *rowmill) statuses() (all []status) {
	must(r.t, json.Unmarshal([]byte(r.warehouse.Rows(`select json_agg(d order by name) from rowmill.datasets d`)[0]), &all))
	return all
}
