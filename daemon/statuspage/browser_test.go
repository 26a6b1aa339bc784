package statuspage

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this `folder`")

// look checks the page in light and dark, wide and narrow.
func (b *browser) look(name string) {
	b.t.Helper()
	for _, view := range []struct {
		width              int
		scheme, background string
	}{{390, "light", "rgb(245, 246, 248)"}, {1280, "dark", "rgb(17, 20, 26)"}, {1280, "light", "rgb(245, 246, 248)"}} {
		b.emulate(view.width, view.scheme)
		b.want(`getComputedStyle(document.body).backgroundColor`, view.background)
		b.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
		b.want(`$$(".scroll, td.error").every(box => box.scrollWidth <= box.clientWidth)`, "true")
		b.picture(fmt.Sprintf("%s-%d-%s", name, view.width, view.scheme))
	}
	b.want(`$$("body script, main img").length`, "0")
}

func (b *browser) picture(name string) {
	if *screenshots != "" {
		var picture struct{ Data []byte }
		b.call("Page.captureScreenshot", object{}, &picture)
		must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture.Data, 0o644))
	}
}

func TestInABrowser(t *testing.T) {
	server, _ := serve(t, "fleet.sql")
	b := newBrowser(t)
	b.follow(fmt.Sprintf(`location = %q`, server.URL))
	b.look("overview")
	b.want(`$$(".datasets .badge").slice(0, 7).map(badge => badge.innerText)`, "failing,failing,failing,late,incomplete,rejects,ok")

	b.follow(`$(".tallies .failing").click()`)
	b.want(`$$("tbody th a").map(link => link.innerText)`, "orders,retried,"+markup)
	b.follow(`$("[name=q]").value = "refused", $("button").click()`)
	b.want(`$$("tbody th a").map(link => link.innerText)`, "orders")

	b.follow(`$("tbody th a").click()`)
	b.look("dataset")
	// The last batch but one read 1,887 rows, and the logarithmic scale ends at 100,000.
	b.want(`$(".scale").firstChild.innerText`, "100,000")
	b.want(`Math.round(100 * $$("rect.read").at(-1).getBBox().height / $("svg").clientHeight)`, "71")
	b.want(`$$("figure").map(chart => chart.querySelectorAll(".slot.failed").length)`, "3,3")

	b.follow(fmt.Sprintf(`location = %q`, server.URL+"?q=onerror"))
	b.follow(`$("tbody th a").click()`)
	b.look("markup")
	b.want(`document.title`, markup+" · rowmill")
	b.want(`$(".description").innerText`, markup)
	b.follow(`$("#facts dd a").click()`)
	b.want(`$("[name=source]").value`, markup)

	if b.complaints != nil {
		t.Errorf("the console has %s", b.complaints)
	}
}

func TestWhatThePagesExplain(t *testing.T) {
	server, db := serve(t, "small.sql")
	b := newBrowser(t)
	visit := func(path string) { b.follow(fmt.Sprintf(`location = %q`, server.URL+path)) }
	const words = `.innerText.replace(/\s+/g, " ").trim()`

	visit("/")
	b.look("small")
	b.want(`$("#log-shop")`+words, "shop 42s 3.0 MB")
	b.want(`$("#dataset-stock [data-label='Next run']")`+words, "follows a log 42s behind")

	visit("/?state=failing&source=shop&q=alpha")
	b.want(`$(".empty")`+words, "No dataset with health “failing” and source “shop” matches “alpha”. Search all datasets")
	b.follow(`$(".empty a").click()`)
	b.want(`$$(".datasets tbody").map(row => row.id)`, "dataset-alpha")

	visit("/groups")
	b.look("groups")
	b.want(`[$("#group-billing .badge").innerText, $("#group-billing .error").innerText]`, "failing,connection refused")
	b.follow(`$("#group-billing a").click()`)
	b.want(`$$(".datasets tbody").map(row => row.id)`, "dataset-invoices,dataset-payments")

	visit("/changes")
	b.want(`$(".changes tbody th")`+words, "<b>tier alpha")

	visit("/dataset?name=alpha")
	b.eval(`$("#changes").open = true`)
	b.look("batches")
	// The batches wrote 50,000, 3 and 450 rows. Those that were reverted or failed have no bar.
	b.want(`$$("rect.written").map(bar => parseInt(bar.getAttribute("height")))`, "94,24,60")
	b.want(`$("#batch-3 [colspan]")`+words, "Reverted by operator at 2026-03-02 09:30:00 UTC")

	visit("/dataset?name=invoices")
	b.look("failing")
	b.want(`[$("#since dd").firstChild.data, $("#defined dd").innerText, $("#retry dd").innerText, $("#advice .command").innerText]`,
		"2026-03-01 10:00:00 UTC,conf.d/<i>invoices.toml:12,none, until you ask for one,rowmill refresh invoices")
	db.Exec(`select rowmill.enqueue('billing', 'refresh', 'schedule')`)
	db.Exec(`update rowmill.river_job set scheduled_at = '2099-01-01Z'; update rowmill.process set config_error = 'conf.d/shop.toml:3: unknown key'`)
	visit("/dataset?name=invoices")
	b.look("refused")
	b.want(`[$("#retry time").dateTime, $("#advice dd").innerText.startsWith("First correct the config")]`, "2099-01-01T00:00:00Z,true")
}
