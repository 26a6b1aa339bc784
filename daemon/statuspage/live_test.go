package statuspage

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/browser"
	"github.com/rowmill/rowmill/internal/testserver"
)

// outage stands in front of the pages, at one address throughout, and can answer in their place.
type outage struct {
	pages   http.Handler
	instead atomic.Pointer[http.HandlerFunc]
}

func (o *outage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if instead := o.instead.Load(); instead != nil {
		(*instead)(w, r)
		return
	}
	o.pages.ServeHTTP(w, r)
}

func (o *outage) begin(instead http.HandlerFunc) { o.instead.Store(&instead) }
func (o *outage) end()                           { o.instead.Store(nil) }

const lastSuccess = `$("#dataset-beta time").innerText`

func TestAnOpenPage(t *testing.T) {
	testserver.SkipIfShort(t)
	pages, db := serve(t, "small.sql")
	front := &outage{pages: pages.Config.Handler}
	server := httptest.NewServer(front)
	t.Cleanup(server.Close)
	b := browser.Open(t)
	b.Visit(server.URL)
	b.Emulate(390, "light")
	b.Pace(0, browser.Forever)
	b.Await(lastSuccess, "3 hours ago")

	// An update brings a notice, and moves the row that has the selection. All that the reader has done stays.
	b.Eval(`$("#source").value = "shop", $("#logs").open = false, $("#q").focus()`)
	b.Call("Input.insertText", browser.Params{"text": "half a wo"}, nil)
	db.Exec(`update rowmill.process set config_error = 'shop.toml:3: <b>hunter2'`)
	b.Await(`$(".notice pre")?.innerText`, "shop.toml:3: <b>[redacted]")
	b.Want(`[document.activeElement.id, $("#q").value, $("#q").selectionStart, $("#source").value, $("#logs").open]`, "q,half a wo,9,shop,false")
	b.Eval(`$("#dataset-beta a").focus(), getSelection().selectAllChildren($("#dataset-beta a")), scrollTo(0, 120)`)
	db.Exec(`insert into rowmill.failure values ('beta', 'refresh', 'no such table', now())`)
	b.Await(`$(".datasets tbody").id`, "dataset-beta")
	b.Want(`[getSelection(), document.activeElement.innerText, scrollY, $("#q").value]`, "beta,beta,120,half a wo")
	b.Want(`document.title`, "reload refused · 2 failing · rowmill")
	if b.Complaints != nil {
		t.Errorf("the console has %s", b.Complaints)
	}

	lost := func(reason string) {
		t.Helper()
		b.Await(browser.Banner, reason)
		b.Want(`[document.title, `+lastSuccess+`.endsWith("UTC"), getComputedStyle($("main")).filter]`, "Not up to date · rowmill,true,grayscale(1)")
	}
	recovers := func() {
		t.Helper()
		front.end()
		b.Pace(0, browser.Forever)
		b.Await(browser.Banner, "false")
		b.Want(`$("#q").value`, "half a wo")
	}

	front.begin(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	lost("The daemon cannot be reached.")
	picture(t, b, "lost")
	recovers()

	front.begin(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<main>Sign in</main>") })
	lost("Something other than the daemon answered, with status 200.")

	// The request that is under way still has an hour, so it must end before the daemon hangs.
	b.Pace(0, 50*time.Millisecond)
	b.Await(`triedAt > `+b.Eval(`triedAt`), "true")
	front.begin(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	lost("The daemon does not answer.")
	recovers()

	db.Exec(`alter view rowmill.daemons rename to hidden`)
	b.Await(`String(`+browser.Banner+`).split(":")[0]`, "The warehouse cannot be read")
	db.Exec(`alter view rowmill.hidden rename to daemons`)
	recovers()

	// After a night's sleep the page says that it is old at once, while its next request still waits.
	isWaiting, release := make(chan struct{}, 1), make(chan struct{})
	front.begin(func(w http.ResponseWriter, r *http.Request) {
		isWaiting <- struct{}{}
		select {
		case <-release:
			front.pages.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	<-isWaiting
	b.Eval(`(now => Date.now = () => now() + 8 * 3600e3)(Date.now)`)
	lost("The daemon has not answered lately.")
	front.end()
	close(release)
	recovers()

	db.Exec(`update rowmill.process set seen_at = now() - interval '1 hour'`)
	b.Await(`$$(".notice h2").map(title => title.innerText)`, "No daemon is at work")

	// Without scripts, no time is relative. The page reloads itself, and says that it is old if it could not.
	b.Call("Emulation.setScriptExecutionDisabled", browser.Params{"value": true}, nil)
	b.Visit(server.URL + "?live=0")
	b.Want(`[/ ago|in \d/.test(document.body.innerText), `+lastSuccess+`.endsWith("UTC"), $("#clock").innerText.endsWith("UTC")]`, "false,true,true")
	b.Eval(`document.getAnimations().forEach(animation => animation.finish())`)
	b.Want(browser.Banner, "Reload it.")
	get(t, server, "/", http.StatusOK, `<noscript><meta http-equiv="refresh"`)
}
