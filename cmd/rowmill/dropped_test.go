package main

import (
	"syscall"
	"testing"
)

func TestADatasetThatDropsOutOfTheConfigIsAWarning(t *testing.T) {
	const warning = `level=WARN msg="datasets are gone from the config.* count=1 datasets=`
	items, kept := dataset("items", "items", "replace", "tags = ['nightly', 'hourly']"), dataset("kept", "items", "replace")
	s := newSite(t, items+kept+dataset("lost", "items", "replace", "tags = ['nightly']")+dataset("old", "items", "replace"))
	s.run("refresh --all", 0).omits("warning")

	items += dataset("fresh", "items", "replace", "renamed_from = 'old'")
	s.write("conf.d/datasets.toml", items+kept)
	s.run("refresh items", 0).omits("warning")
	s.run("refresh --tag hourly", 0).omits("warning")
	s.run("refresh --tag nightly", 0, `warning: gone from the config, and so not refreshed: "lost".`)
	s.run("refresh --all", 0, `not refreshed: "lost".`)

	daemon := s.daemon()
	daemon.prints(warning + "lost")
	s.write("conf.d/datasets.toml", items)
	daemon.signal(syscall.SIGHUP).prints(warning + "kept")
	s.run("refresh --no-config --all", 0, `not refreshed: "kept" and "lost".`)
	s.run("refresh --no-config --tag nightly", 0, `not refreshed: "lost".`)
	s.run("status --check", 0, "kept: It is gone from the config")

	s.run("forget kept", 0)
	s.run("forget lost", 0)
	s.run("refresh --all", 0).omits("warning")
}
