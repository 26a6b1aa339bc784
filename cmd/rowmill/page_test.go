package main

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/browser"
	"github.com/rowmill/rowmill/internal/testserver"
)

func TestAnOpenPageWhileTheDaemonStopsAndStarts(t *testing.T) {
	const (
		address = `address"?[=:]"?([\d.:]+)`
		health  = `$("#dataset-items .badge").innerText`
	)
	good := dataset("items", "items", "replace")
	s := newSite(t, good)
	tab := browser.Open(t)
	first := s.daemon()
	// Another test may take the first daemon's port once it is free, so the page has an address that stays.
	proxy := testserver.NewProxy(t, first.prints(address))
	tab.Visit("http://" + proxy.Address())
	tab.Want(health, "new")
	tab.Eval(`$("#q").focus()`)
	tab.Call("Input.insertText", browser.Params{"text": "half a wo"}, nil)
	tab.Pace(100*time.Millisecond, browser.Forever)

	s.warehouse.Exec(`select rowmill.refresh('items')`)
	tab.Await(health, "ok")

	s.write("conf.d/datasets.toml", good+"colour = 1")
	first.signal(syscall.SIGHUP)
	tab.Await(`$(".notice pre")?.innerText`, `conf.d/datasets.toml:6: dataset "items": unknown key "colour"`)

	proxy.Redirect("")
	first.signal(syscall.SIGTERM).exits(0)
	tab.Await(browser.Banner, "The daemon cannot be reached.")
	tab.Want(`[document.title, / ago|\bnow\b/.test($("#list").innerText)]`, "Not up to date · rowmill,false")

	// The dataset goes wrong while the page cannot see it.
	s.write("conf.d/datasets.toml", good)
	s.run("revert 1", 0)
	second := s.daemon()
	proxy.Redirect(second.prints(address))
	tab.Await(browser.Banner, "false")
	tab.Await(`$$(".notice").length`, "0")
	tab.Want(`[`+health+`, document.activeElement.value]`, "incomplete,half a wo")
	second.serves("/metrics", http.StatusOK, `rowmill_dataset_health{dataset="items",health="incomplete"} 1`)
	s.run("status", 0, "incomplete", "Every batch that loaded rows was reverted")
}
