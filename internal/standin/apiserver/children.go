package apiserver

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Children is an API with a list of records for each parent, at /PARENT. It answers any number of requests at once.
type Children struct {
	// URL is the server's origin.
	URL string

	mu       sync.Mutex
	lists    map[string]string
	statuses map[string]int
	asked    []string
}

// StartChildren serves until the test ends. At first each parent's list is empty.
func StartChildren(t testing.TB) *Children {
	c := &Children{lists: map[string]string{}, statuses: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(c.serve))
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

func (c *Children) serve(w http.ResponseWriter, r *http.Request) {
	parent := strings.TrimPrefix(r.URL.Path, "/")
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked = append(c.asked, parent)
	if status := c.statuses[parent]; status != 0 {
		http.Error(w, http.StatusText(status), status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, "["+c.lists[parent]+"]")
}

// Set gives a parent these records, each a JSON object, and ends any refusal.
func (c *Children) Set(parent string, records ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lists[parent], c.statuses[parent] = strings.Join(records, ","), 0
}

// Refuse has the requests for a parent answered with a status.
func (c *Children) Refuse(parent string, status int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.statuses[parent] = status
}

// Asked returns the parents that were asked for since the last call, sorted and separated by spaces.
func (c *Children) Asked() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	asked := slices.Sorted(slices.Values(c.asked))
	c.asked = nil
	return strings.Join(asked, " ")
}
