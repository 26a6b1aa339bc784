package refresh_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/refresh/delivery"
)

func TestDeliveryIsInOrderResumesAndOutlivesTheRows(t *testing.T) {
	m := newMill(t)
	var lock sync.Mutex
	var bodies, keys []string
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lock.Lock()
		defer lock.Unlock()
		body, _ := io.ReadAll(r.Body)
		var compact bytes.Buffer
		_ = json.Compact(&compact, body)
		bodies, keys = append(bodies, compact.String()), append(keys, r.Header.Get("Idempotency-Key"))
		if len(bodies) == 2 || r.Header.Get("X-Key") != "k" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer endpoint.Close()

	m.source.Exec("create table t (id bigint primary key); insert into t values (1), (2), (9007199254740993)")
	m.define(fromTable, replace, `constants = { from = "s" }`,
		`deliver = { url = "`+endpoint.URL+`/rows?key=hush-hush", rows_per_request = 2, headers = { X-Key = "k" } }`)
	first := m.refresh()
	m.source.Exec("delete from t where id > 1")
	second := m.refresh()
	if len(first.Unsent) == 0 || len(second.Unsent) == 0 {
		t.Fatal("a batch did not ask for its delivery")
	}
	err := m.deliver()
	if m.refused(err, "503"); strings.Contains(err.Error(), "hush") {
		t.Errorf("the error shows the URL's key: %v", err)
	}
	m.must(m.deliver())

	rest := `[{"id":9007199254740993,"from":"s"}]`
	if want := []string{`[{"id":1,"from":"s"},{"id":2,"from":"s"}]`, rest, rest, `[{"id":1,"from":"s"}]`}; !slices.Equal(bodies, want) {
		t.Errorf("got %q\nwant %q", bodies, want)
	}
	if keys[1] != keys[2] || len(slices.Compact(slices.Sorted(slices.Values(keys)))) != 3 {
		t.Errorf("idempotency keys: %q", keys)
	}
	m.refused(m.revert(second.Batch, refresh.RevertOptions{}), "used by the delivery to 127.0.0.1")
	m.has("select count(*) from rowmill.kept where purpose = 'delivery'", "0")
}

func TestRowsThatWaitAreOfferedAgainAndExpireWithoutDeliver(t *testing.T) {
	m := newMill(t)
	m.source.Exec(twoRows)
	definition := []string{fromTable, addNew, byID}
	m.define(append(definition, `deliver = { url = "`+newInbox(t).url+`" }`)...)
	m.refresh()
	if idle := m.refresh(); !slices.Equal(idle.Unsent, []string{"d"}) {
		t.Errorf("a refresh with nothing new left %q to be sent", idle.Unsent)
	}

	const waiting = "select count(*) from rowmill.kept where purpose = 'delivery'"
	m.define(definition...)
	if outcome := m.refresh(); outcome.Unsent != nil {
		t.Errorf("with no deliver, %q is to be sent", outcome.Unsent)
	}
	m.has(waiting, "1")
	m.warehouse.Exec("update rowmill.batch set finished_at = finished_at - interval '8 days'")
	m.refresh()
	m.has(waiting, "0")
}

func TestAFailedDeliveryTellsWhyAndWhenToTryAgain(t *testing.T) {
	m := newMill(t)
	inbox := newInbox(t)
	inbox.refuseWith(func(w http.ResponseWriter) bool {
		if len(inbox.bodies) == 0 {
			return false
		}
		w.Header().Set("Retry-After", "90")
		http.Error(w, "the quota\nis used up", http.StatusTooManyRequests)
		return true
	})
	m.source.Exec(twoRows)
	m.define(fromTable, replace, `deliver = { url = "`+inbox.url+`", rows_per_request = 1 }`)
	m.refresh()
	for _, progress := range []bool{true, false} {
		err := m.deliver()
		m.refused(err, "429", "the quota is used up")
		failure, ok := errors.AsType[*delivery.Error](err)
		if !ok || failure.RetryAfter() != 90*time.Second || failure.MadeProgress() != progress {
			t.Errorf("got %#v, want a wait of 90 s and progress %t", err, progress)
		}
	}
}
