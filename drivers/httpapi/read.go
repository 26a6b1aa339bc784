package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/document"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
)

const (
	defaultMaxPages = 100_000
	// maxEmptyPages is how many pages in a row may have no records and still lead on.
	maxEmptyPages = 1000
)

// Walk is one read's way through an API's pages.
type Walk interface {
	// First returns the request for the first page.
	First() (*client.Request, error)
	// Take adds a page's records, and returns the request for the next page or,
	// if the API says that this was the last, nil.
	Take(context.Context, *client.Reply, *Records) (*client.Request, error)
}

// read fetches every page, since no column's type is certain before the last.
func (s *source) read(ctx context.Context, query drivers.Query) (drivers.Rows, error) {
	if query.Placed.Has(drivers.ParentValue) {
		return nil, Misuse("request", "uses {{parent}}, and so can only be sent for a parent")
	}
	walk, first, cursor, err := s.start(query)
	if err != nil {
		return nil, err
	}
	records := s.newRecords(query)
	defer records.Discard()
	records.key = cursor.key(query.Key)
	pager := pager{client: s.client, query: query, walk: walk, records: records}
	if err := pager.fetch(ctx, first, drivers.Parent{}); err != nil {
		return nil, err
	}
	if err := records.first.checkAll(); err != nil {
		return nil, err
	}
	if records.tables != nil {
		return records.tableRows(ctx)
	}
	rows, err := records.Rows(query.Known, records.key)
	if err != nil {
		return nil, err
	}
	return document.WithContext(ctx, rows), nil
}

// pager sends a walk's requests, one at a time. Several pagers may add to the same Records.
type pager struct {
	client  *client.Client
	query   drivers.Query
	walk    Walk
	records *Records
	body    bytes.Buffer
}

// pageError is the failure of one page.
type pageError struct {
	method, path string
	number       int
	cause        error
}

func (e *pageError) Error() string {
	return fmt.Sprintf("%s %s, page %d: %v", e.method, cmp.Or(e.path, "/"), e.number, e.cause)
}

func (e *pageError) Unwrap() error { return e.cause }

// fetch adds the records of a request's page, and of those that follow. parent is empty unless they are a parent's children.
func (p *pager) fetch(ctx context.Context, request *client.Request, parent drivers.Parent) error {
	progress := progress{maxPages: cmp.Or(p.query.Paging.MaxPages, defaultMaxPages), seen: map[[2]uint64]bool{}}
	var path string
	for page := 1; request != nil && !p.records.reached(p.query.Limit); page++ {
		// A request after the first may be made of a record's values, which its path or its refusal would show.
		if request.Private = p.records.private && page > 1; !request.Private {
			path = request.URL.EscapedPath()
		}
		taken, err := p.fetchPage(ctx, request, parent)
		if err == nil && taken.next != nil {
			err = progress.check(page, request, taken.empty, taken.digest)
		}
		if err != nil {
			return &pageError{request.Method, path, page, err}
		}
		request = taken.next
	}
	return nil
}

// takenPage is what came of one request.
type takenPage struct {
	// next is nil after the last page.
	next   *client.Request
	empty  bool
	digest uint64
}

func (p *pager) fetchPage(ctx context.Context, request *client.Request, parent drivers.Parent) (takenPage, error) {
	reply, err := p.client.Do(ctx, request, &p.body)
	if err != nil {
		return takenPage{}, err
	}
	records := p.records
	records.mu.Lock()
	defer records.mu.Unlock()
	records.parent = parent
	records.digest.Reset()
	before := records.Len()
	next, err := p.walk.Take(ctx, reply, records)
	return takenPage{next, records.Len() == before, records.digest.Sum64()}, err
}

// progress stops paging that would never end.
type progress struct {
	maxPages, emptyPages int
	// seen has a digest of each request and of the records it brought. A
	// request alone may rightly repeat, where the server keeps the position.
	seen map[[2]uint64]bool
}

var digestSeed = maphash.MakeSeed()

// check is told of each page that leads to another.
func (p *progress) check(page int, request *client.Request, empty bool, records uint64) error {
	if p.emptyPages++; !empty {
		p.emptyPages = 0
	}
	visit := [2]uint64{maphash.String(digestSeed, fmt.Sprint(request.URL, request.Header, string(request.Body))), records}
	switch {
	case p.seen[visit]:
		return errors.New("paging goes in a circle: this request was sent before, and brought the same records")
	case p.emptyPages >= maxEmptyPages:
		return fmt.Errorf("%d pages in a row had no records, yet each led to another", maxEmptyPages)
	case page >= p.maxPages:
		return fmt.Errorf("the result has more than %d pages; if it really is that long, raise paging.max_pages", p.maxPages)
	}
	p.seen[visit] = true
	return nil
}
