package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
)

func TestAReplyWithNoListLeavesTheTableAlone(t *testing.T) {
	var secondPage atomic.Value
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body := secondPage.Load().(string); {
		case r.URL.Path == "/first":
			_, _ = io.WriteString(w, `{"data": [{"id": 1}], "next": "/second"}`)
		case body == "":
			w.WriteHeader(http.StatusNoContent)
		default:
			_, _ = io.WriteString(w, body)
		}
	}))
	t.Cleanup(api.Close)
	s := newSite(t, fmt.Sprintf(`
		[source.api]
		url = "%s"
		[dataset.things]
		source = "api"
		request = { path = "/first" }
		records = ".data[]"
		paging = { next_url = ".next" }
		strategy = "replace"
		into = "public.things"`, api.URL))
	secondPage.Store(`{"data": [{"id": 2}]}`)
	s.run("refresh things", 0, "2 inserted")
	for body, reason := range map[string]string{
		`{"data": {}}`: "finds no list of records", `{"data": {"meta": {"count": 0}}}`: "finds no list of records", "": "204 No Content",
	} {
		secondPage.Store(body)
		s.run("refresh things --retries=0", 1, reason)
		s.want(`select count(*) from public.things`, "2")
	}
	secondPage.Store(`{"data": []}`)
	s.run("refresh things", 0, "1 deleted")
}

func TestSourcesWithOneGrantNeverSendASpentToken(t *testing.T) {
	var (
		mu     sync.Mutex
		issued int
	)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		switch sent := r.FormValue("refresh_token"); {
		case r.URL.Path != "/token":
			_, _ = io.WriteString(w, `[{"id": 1}]`)
		case sent != fmt.Sprint("rotating-", issued):
			t.Errorf("%s was sent after %d rotations", sent, issued)
			http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		default:
			issued++
			fmt.Fprintf(w, `{"access_token": "short-lived", "expires_in": 1, "refresh_token": "rotating-%d"}`, issued)
		}
	}))
	t.Cleanup(api.Close)
	var definitions string
	for _, name := range []string{"north", "south"} {
		definitions += fmt.Sprintf(`
			[source.%[1]s]
			url = "%[2]s"
			auth.oauth2 = { token_url = "%[2]s/token", client_id = "rowmill", client_secret = "client-secret", refresh_token = "rotating-0" }
			[dataset.%[1]s]
			source = "%[1]s"
			request = { path = "/things" }
			strategy = "replace"`, name, api.URL)
	}
	s := newUnmigratedSite(t, definitions)
	s.run("refresh north south", 0)

	// The first release stored a token under its source's name, which may have changed since.
	s.warehouse.Exec(`update rowmill.token set source = 'former_name'`)
	s.run("refresh north south", 0)
	s.run("refresh south", 0)
	s.want(`select count(*), count(distinct sealed) from rowmill.token`, "2|1")
}
