package statuspage

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rowmill/rowmill/internal/browser"
	"github.com/rowmill/rowmill/internal/testserver"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page in this `folder`")

// look checks the page in light and dark, wide and narrow.
func look(t *testing.T, b *browser.Tab, name string) {
	t.Helper()
	for _, view := range []struct {
		width              int
		scheme, background string
	}{{390, "light", "rgb(245, 246, 248)"}, {1280, "dark", "rgb(17, 20, 26)"}, {1280, "light", "rgb(245, 246, 248)"}} {
		b.Emulate(view.width, view.scheme)
		b.Want(`getComputedStyle(document.body).backgroundColor`, view.background)
		b.Want(`document.documentElement.scrollWidth <= innerWidth`, "true")
		b.Want(`$$(".scroll, td.error").every(box => box.scrollWidth <= box.clientWidth)`, "true")
		b.Want(`$$("tbody .badge").every(badge => badge.offsetHeight < 25)`, "true")
		picture(t, b, fmt.Sprintf("%s-%d-%s", name, view.width, view.scheme))
	}
	b.Want(`$$("body script, main img").length`, "0")
}

func picture(t *testing.T, b *browser.Tab, name string) {
	if *screenshots != "" {
		var picture struct{ Data []byte }
		b.Call("Page.captureScreenshot", browser.Params{}, &picture)
		must(t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture.Data, 0o644))
	}
}

func TestInABrowser(t *testing.T) {
	testserver.SkipIfShort(t)
	server, _ := serve(t, "fleet.sql")
	b := browser.Open(t)
	b.Visit(server.URL)
	look(t, b, "overview")
	b.Want(`$$(".datasets .badge").slice(0, 7).map(badge => badge.innerText)`, "failing,failing,failing,late,incomplete,rejects,ok")

	b.Follow(`$(".tallies .failing").click()`)
	b.Want(`$$("tbody th a").map(link => link.innerText)`, "orders,retried,"+markup)
	b.Follow(`$("[name=q]").value = "refused", $("button").click()`)
	b.Want(`$$("tbody th a").map(link => link.innerText)`, "orders")

	b.Follow(`$("tbody th a").click()`)
	look(t, b, "dataset")
	// The last batch but one read 1,887 rows, and the logarithmic scale ends at 100,000.
	b.Want(`$(".scale").firstChild.innerText`, "100,000")
	b.Want(`Math.round(100 * $$("rect.read").at(-1).getBBox().height / $("svg").clientHeight)`, "71")
	b.Want(`$$("figure").map(chart => chart.querySelectorAll(".flag.failed").length)`, "3,3")

	b.Visit(server.URL + "?q=onerror")
	b.Follow(`$("tbody th a").click()`)
	look(t, b, "markup")
	b.Want(`document.title`, markup+" · rowmill")
	b.Want(`$(".description").innerText`, markup)
	b.Follow(`$("#facts dd a").click()`)
	b.Want(`$("[name=source]").value`, markup)

	if b.Complaints != nil {
		t.Errorf("the console has %s", b.Complaints)
	}
}

func TestWhatThePagesExplain(t *testing.T) {
	testserver.SkipIfShort(t)
	server, db := serve(t, "small.sql")
	b := browser.Open(t)
	visit := func(path string) { b.Visit(server.URL + path) }
	const words = `.innerText.replace(/\s+/g, " ").trim()`

	visit("/")
	look(t, b, "small")
	b.Want(`$("#log-shop")`+words, "shop 42s 3.0 MB")
	b.Want(`$("#dataset-stock [data-label='Next run']")`+words, "follows a log 42s behind")

	visit("/?state=failing&source=shop&q=alpha")
	b.Want(`$(".empty")`+words, "No dataset with health “failing” and source “shop” matches “alpha”. Search all datasets")
	b.Follow(`$(".empty a").click()`)
	b.Want(`$$(".datasets tbody").map(row => row.id)`, "dataset-alpha")

	visit("/groups")
	look(t, b, "groups")
	b.Want(`[$("#group-billing .badge").innerText, $("#group-billing .error").innerText]`, "failing,connection refused")
	b.Follow(`$("#group-billing a").click()`)
	b.Want(`$$(".datasets tbody").map(row => row.id)`, "dataset-invoices,dataset-payments")

	visit("/changes")
	b.Want(`$(".changes tbody th")`+words, "<b>tier alpha")

	visit("/dataset?name=alpha")
	b.Eval(`$("#changes").open = true`)
	look(t, b, "batches")
	// The batches wrote 50,000, 3 and 450 rows. Those that were reverted or failed have no bar.
	b.Want(`$$("rect.written").map(bar => parseInt(bar.getAttribute("height")))`, "94,24,60")
	b.Want(`$$("figure:first-child .flag").map(flag => flag.classList[1] + " at " + flag.getAttribute("y"))`, "reverted at 100%,failed at 100%")
	b.Want(`$("#batch-3 [colspan]")`+words, "Reverted by operator at 2026-03-02 09:30:00 UTC")

	visit("/dataset?name=invoices")
	look(t, b, "failing")
	b.Want(`[$("#since dd").firstChild.data, $("#defined dd").innerText, $("#retry dd").innerText, $("#advice .command").innerText]`,
		"2026-03-01 10:00:00 UTC,conf.d/<i>invoices.toml:12,none, until you ask for one,rowmill refresh invoices")
	db.Exec(`select rowmill.enqueue('billing', 'refresh', 'schedule')`)
	db.Exec(`update rowmill.river_job set scheduled_at = '2099-01-01Z'; update rowmill.process set config_error = 'conf.d/shop.toml:3: unknown key'`)
	visit("/dataset?name=invoices")
	look(t, b, "refused")
	b.Want(`[$("#retry time").dateTime, $("#advice dd").innerText.startsWith("First correct the config")]`, "2099-01-01T00:00:00Z,true")
}
