package main

import (
	"syscall"
	"testing"
)

func TestStatusCheck(t *testing.T) {
	datasets := dataset("items", "items", "replace", "stale_after = '1h'") + dataset("others", "others", "replace")
	s := newSite(t, datasets)
	s.run("status --check", 1, "the warehouse has no datasets")
	s.run("refresh --all", 1)
	s.run("status", 0)
	s.run("status --check", 1, "the check failed: 1 dataset failing")
	s.run("status --check --json", 1, `"health": "failing"`)
	s.run("status --check items", 0)

	s.source.Exec(`create table others as table items`)
	s.run("refresh others", 0)
	s.run("status --check", 0)
	s.warehouse.Exec(`update rowmill.last_success set finished_at = now() - interval '2 hours'`)
	operator, _ := s.operator()
	operator.run("status --check", 1, "the check failed: 1 dataset late")
	s.run("refresh items", 0)

	daemon := s.daemon()
	s.write("conf.d/datasets.toml", datasets+"colour = 1\n")
	daemon.signal(syscall.SIGHUP).prints("reload failed")
	operator.run("status --check", 1, "the check failed: a daemon has refused its config", "colour")
	operator.run("status --check items", 0, "refused the config")
}
