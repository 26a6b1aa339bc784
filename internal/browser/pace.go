package browser

import (
	"fmt"
	"time"
)

// Forever is longer than any test, so that a slow machine is never taken for a lost daemon.
const Forever = time.Hour

// Banner is a script for the reason that the page gives for being out of date. Its value is "false" while there is none.
const Banner = `$("#lost").checkVisibility({visibilityProperty: true}) && $("#lost-reason").innerText`

// Pace sets the pause between the status page's updates, and how long it waits for one.
func (b *Tab) Pace(interval, wait time.Duration) {
	b.t.Helper()
	b.Eval(paceScript(interval, wait))
}

// startPaused makes each page stay as it was loaded until Pace is called. The event comes before the page's own script runs.
func (b *Tab) startPaused() {
	source := `document.addEventListener("readystatechange", () => ` + paceScript(Forever, Forever) + `, {once: true})`
	b.Call("Page.addScriptToEvaluateOnNewDocument", Params{"source": source}, nil)
}

func paceScript(interval, wait time.Duration) string {
	return fmt.Sprintf(`Object.assign(document.documentElement.dataset, {interval: %d, patience: %d})`, interval.Milliseconds(), wait.Milliseconds())
}
