package statuspage

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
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

// An hour is longer than any test, so that a slow machine is never taken for a lost daemon.
const (
	anHour      = 3_600_000
	banner      = `$("#lost").checkVisibility({visibilityProperty: true}) && $("#lost-reason").innerText`
	lastSuccess = `$("#dataset-beta time").innerText`
)

// pace sets the milliseconds between the page's updates, and those that one may take.
func (b *browser) pace(interval, patience int) {
	b.eval(fmt.Sprintf(`Object.assign(document.documentElement.dataset, {interval: %d, patience: %d})`, interval, patience))
}

func TestAnOpenPage(t *testing.T) {
	pages, db := serve(t, "small.sql")
	front := &outage{pages: pages.Config.Handler}
	server := httptest.NewServer(front)
	t.Cleanup(server.Close)
	b := newBrowser(t)
	b.follow(fmt.Sprintf(`location = %q`, server.URL))
	b.emulate(390, "light")
	b.pace(0, anHour)
	b.await(lastSuccess, "3 hours ago")

	// An update brings a notice, and moves the row that has the selection. All that the reader has done stays.
	b.eval(`$("#source").value = "shop", $("#logs").open = false, $("#q").focus()`)
	b.call("Input.insertText", object{"text": "half a wo"}, nil)
	db.Exec(`update rowmill.process set config_error = 'shop.toml:3: <b>hunter2'`)
	b.await(`$(".notice pre")?.innerText`, "shop.toml:3: <b>[redacted]")
	b.want(`[document.activeElement.id, $("#q").value, $("#q").selectionStart, $("#source").value, $("#logs").open]`, "q,half a wo,9,shop,false")
	b.eval(`$("#dataset-beta a").focus(), getSelection().selectAllChildren($("#dataset-beta a")), scrollTo(0, 120)`)
	db.Exec(`insert into rowmill.failure values ('beta', 'refresh', 'no such table', now())`)
	b.await(`$(".datasets tbody").id`, "dataset-beta")
	b.want(`[getSelection(), document.activeElement.innerText, scrollY, $("#q").value]`, "beta,beta,120,half a wo")
	b.want(`document.title`, "reload refused · 2 failing · rowmill")
	if b.complaints != nil {
		t.Errorf("the console has %s", b.complaints)
	}

	lost := func(reason string) {
		t.Helper()
		b.await(banner, reason)
		b.want(`[document.title, `+lastSuccess+`.endsWith("UTC"), getComputedStyle($("main")).filter]`, "Not up to date · rowmill,true,grayscale(1)")
	}
	recovers := func() {
		t.Helper()
		front.end()
		b.pace(0, anHour)
		b.await(banner, "false")
		b.want(`$("#q").value`, "half a wo")
	}

	front.begin(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	lost("The daemon cannot be reached.")
	b.picture("lost")
	recovers()

	front.begin(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<main>Sign in</main>") })
	lost("Something other than the daemon answered, with status 200.")

	// The request that is under way still has an hour, so it must end before the daemon hangs.
	b.pace(0, 50)
	b.await(`triedAt > `+b.eval(`triedAt`), "true")
	front.begin(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	lost("The daemon does not answer.")
	recovers()

	db.Exec(`alter view rowmill.daemons rename to hidden`)
	b.await(`String(`+banner+`).split(":")[0]`, "The warehouse cannot be read")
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
	b.eval(`(now => Date.now = () => now() + 8 * 3600e3)(Date.now)`)
	lost("The daemon has not answered lately.")
	front.end()
	close(release)
	recovers()

	db.Exec(`update rowmill.process set seen_at = now() - interval '1 hour'`)
	b.await(`$$(".notice h2").map(title => title.innerText)`, "No daemon is at work")

	// Without scripts, no time is relative. The page reloads itself, and says that it is old if it could not.
	b.call("Emulation.setScriptExecutionDisabled", object{"value": true}, nil)
	b.follow(fmt.Sprintf(`location = %q`, server.URL+"?live=0"))
	b.want(`[/ ago|in \d/.test(document.body.innerText), `+lastSuccess+`.endsWith("UTC"), $("#clock").innerText.endsWith("UTC")]`, "false,true,true")
	b.eval(`document.getAnimations().forEach(animation => animation.finish())`)
	b.want(banner, "Reload it.")
	get(t, server, "/", http.StatusOK, `<noscript><meta http-equiv="refresh"`)
}
