package main

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/rowmill/rowmill/internal/standin/apiserver"
)

func TestChildRequestsFromTheCommandLine(t *testing.T) {
	api := apiserver.StartChildren(t)
	api.Set("tickets", `{"id": 1, "rev": 1}`, `{"id": 2, "rev": 1}`)
	api.Set("1", `{"id": 11, "body": "first"}`)
	api.Set("2", `{"id": 21, "body": "second"}`)
	s := newSite(t, fmt.Sprintf(`
		[source.api]
		url = "%s"
		[group.support]
		[dataset.tickets]
		group = "support"
		sources = ["ap*"]
		request = { path = "/tickets" }
		strategy = "replace"
		into = "public.tickets"
		[dataset.comments]
		group = "support"
		sources = ["ap*"]
		for_each = { dataset = "tickets", changed = true }
		request = { path = '/{{parent "id"}}' }
		strategy = "replace"
		into = "public.comments"`, api.URL))
	s.run("check --connect", 0, "is valid")
	s.run("preview comments.api", 0, "/PARENT_id", "parent_id  bigint")
	s.run("refresh support", 0, "2 inserted")
	s.want(`select parent_id, id from comments order by id`, "1|11", "2|21")

	api.Set("tickets", `{"id": 1, "rev": 2}`, `{"id": 2, "rev": 1}`, `{"id": 3, "rev": 1}`)
	api.Refuse("1", http.StatusNotFound)
	api.Set("3", `{"id": 31, "body": "third"}`)
	s.run("preview comments.api --plan", 0, "third", "would first change rows of tickets.api")
	api.Asked()
	s.run("refresh support", 0, "1 inserted; 1 parent not found")
	if asked := api.Asked(); asked != "1 3 tickets" {
		t.Errorf("asked for %s", asked)
	}
	s.run("verify comments.api", 0, "matches the part of the source that was read", "all but 1 parent")

	api.Set("1")
	s.run("preview comments.api --plan", 0, "1 deleted")
	s.run("refresh --full support", 0, "1 deleted")
	s.run("revert 5", 0, "reverted")
	s.want(`select parent_id, id from comments order by id`, "1|11", "2|21", "3|31")
}
