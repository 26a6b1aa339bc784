package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
	"github.com/rowmill/rowmill/drivers/httpapi/jq"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// requestWalk pages as a dataset's request and paging say.
type requestWalk struct {
	renderer
	reading
	paging               drivers.Paging
	nextURL, token, more *program
	// counted says that pages are asked for by number or offset, until one is empty.
	counted bool
	// counter counts the API's own records, where the selector goes on to filter or multiply them.
	counter *program
	// start is the number or offset of the first page.
	start int64
	walkState
}

// walkState is how far a requestWalk has come.
type walkState struct {
	// position is the number or offset last asked for.
	position int64
	first    *client.Request
	// pages counts those that were taken.
	pages int
	// previous is the digest of the previous page's records.
	previous uint64
	// promised says that the previous page led to this one, or said that there was more.
	promised bool
}

func planRequest(c *client.Client, query drivers.Query) (Walk, error) {
	return newRequestWalk(c, query)
}

func newRequestWalk(c *client.Client, query drivers.Query) (*requestWalk, error) {
	if query.Request == nil {
		return nil, Misuse("request", `an HTTP source is read with a request, such as request = { path = "/invoices" }, not with a query or table`)
	}
	w := &requestWalk{paging: query.Paging, renderer: renderer{
		client: c, request: *query.Request, lowest: lowest(query.Selection), templates: map[string]*drivers.Template{},
		bindings: drivers.Bindings{Vars: query.Vars, Params: query.Params, PageLimit: drivers.IntValue(int64(query.PageSize))},
	}}
	var errs [5]error
	w.format, errs[4] = formatOfReplies(query)
	w.selector, errs[0] = compile("records", query.Records, jq.CompileFlat)
	w.nextURL, errs[1] = compile("paging.next_url", w.paging.NextURL, compilePaging)
	w.token, errs[2] = compile("paging.token", w.paging.Token, compilePaging)
	w.more, errs[3] = compile("paging.more", w.paging.More, compilePaging)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	for _, p := range []*program{w.selector, w.nextURL, w.token, w.more} {
		if p != nil {
			p.private = query.HasPrivateValues()
			w.needsBody = w.needsBody || p == w.selector || p.ReadsReply()
		}
	}

	w.request.Query = map[string]string{}
	maps.Copy(w.request.Query, query.Request.Query)
	if w.paging.Page != "" {
		w.start = 1
	}
	if parameter := cmp.Or(w.paging.Page, w.paging.Offset); parameter != "" {
		var err error
		if start, given := w.request.Query[parameter]; given && !strings.Contains(start, "page_offset") {
			if w.start, err = strconv.ParseInt(start, 10, 64); err != nil {
				return nil, Misuse("request.query."+parameter, "is where paging starts, so it must be a whole number")
			}
		}
	}
	err := w.restart(nil)
	if err != nil {
		return nil, err
	}
	w.counted = w.paging.Page != "" || w.paging.Offset != "" || w.uses.Has(drivers.PageOffset)
	if w.counted && w.selector != nil && !w.selector.isPlainPath() {
		if w.counter, err = w.selector.counter(); err != nil {
			return nil, err
		}
	}
	return w, w.check(query.Selection)
}

func (w *requestWalk) check(selection drivers.Selection) error {
	byOffset := w.paging.Offset != "" || w.uses.Has(drivers.PageOffset)
	styles := slices.DeleteFunc([]bool{w.nextURL != nil, w.token != nil, w.paging.LinkHeader, w.paging.Page != "", byOffset, w.paging.FirstOnly},
		func(set bool) bool { return !set })
	parameter := cmp.Or(w.paging.Page, w.paging.Offset)
	switch {
	case len(styles) > 1:
		return Misuse("paging", "takes one of next_url, token, link_header, page, offset and first_only")
	case w.more != nil && len(styles) == 0:
		return Misuse("paging.more", "says when to stop, and needs next_url, token, link_header, page or offset to say how to go on")
	case w.token != nil && !w.uses.Has(drivers.PageCursor):
		return Misuse("paging.token", `the request must carry the token, as in query = { after = "{{page_cursor}}" }`)
	case w.token == nil && w.uses.Has(drivers.PageCursor):
		return Misuse("request", `{{page_cursor}} needs a token to carry, as in paging = { token = ".next" }`)
	case parameter != "" && len(w.first.URL.Query()[parameter]) > 1:
		return Misuse("request.path", "paging sets %q; to say where it starts, put it in request.query", parameter)
	case w.uses.Has(drivers.PageLimit) != (selection.PageSize > 0):
		return Misuse("page_size", `reaches the API through {{page_limit}}, as in query = { limit = "{{page_limit}}" }; give both or neither`)
	case len(selection.PageBy) > 0, selection.PageByOffset && !byOffset:
		return Misuse("page_by", "an HTTP API has its own way to the next page; describe it with paging")
	}
	return nil
}

// restart goes back to the first page, for a parent with these values.
func (w *requestWalk) restart(parent map[string]drivers.Value) (err error) {
	w.walkState = walkState{position: w.start}
	w.bindings.Parent, w.bindings.PageCursor = parent, drivers.TextValue("")
	if err := w.checkParent(); err != nil {
		return err
	}
	w.first, err = w.atPosition()
	return err
}

func (w *requestWalk) First() (*client.Request, error) { return w.first, nil }

func (w *requestWalk) atPosition() (*client.Request, error) {
	if parameter := cmp.Or(w.paging.Page, w.paging.Offset); parameter != "" {
		w.request.Query[parameter] = strconv.FormatInt(w.position, 10)
	}
	w.bindings.PageOffset = drivers.IntValue(w.position)
	return w.render()
}

func (w *requestWalk) Take(ctx context.Context, reply *client.Reply, records *Records) (*client.Request, error) {
	noContent := reply.Status == http.StatusNoContent
	if noContent && w.promised && !w.paging.EndsAt204 {
		return nil, drivers.Retryable(errors.New("the API answered 204 No Content for a page that the one before it had promised; if that is how this API ends every result, add ends_at_204 = true to paging"))
	}
	w.pages++
	page, err := takePage(ctx, reply, w.pages, w.reading, records)
	if err != nil || w.paging.FirstOnly {
		return nil, err
	}
	lead := cmp.Or(w.token, w.nextURL)
	if lead == nil && !w.counted && !w.paging.LinkHeader && nextLink(reply.Header) != "" {
		return nil, errors.New("the reply has a Link header that leads to a next page, but the dataset has no paging; " +
			"set paging = { link_header = true }, or paging = { first_only = true } if one page is all you want")
	}
	// A name that yields nothing may be mistyped; a longer program has made up its mind.
	claimed := (lead == nil || lead.onlyLooksUp()) && page.claimsMore()
	if w.more != nil && !noContent {
		answer, err := w.more.ask(ctx, page)
		if err != nil || answer == false {
			return nil, err
		}
		if answer != true {
			return nil, &programError{w.more, fmt.Errorf("yields %s, not true or false", gojq.TypeOf(answer))}
		}
		claimed = true
	}
	next, err := w.next(ctx, page, records.digest.Sum64())
	if next == nil && err == nil && claimed {
		if w.counted {
			return nil, errors.New("this page has no records, yet the API says that there is more, so some may be missing; if an empty page is the end all the same, let paging.more yield false for it")
		}
		return nil, errors.New("the API says that there is more, but paging leads to no next page; correct paging, or set paging = { first_only = true } if one page is all you want")
	}
	w.promised = claimed || !w.counted
	return next, err
}

func (w *requestWalk) next(ctx context.Context, page *page, digest uint64) (*client.Request, error) {
	switch {
	case w.counted:
		return w.nextCounted(ctx, page, digest)
	case w.token != nil:
		token, err := w.token.ask(ctx, page)
		if err != nil || token == nil || token == false || token == "" {
			return nil, err
		}
		w.bindings.PageCursor = tokenValue(token)
		return w.render()
	case w.nextURL != nil:
		answer, err := w.nextURL.ask(ctx, page)
		link, isText := answer.(string)
		if err == nil && !isText && answer != nil && answer != false {
			err = &programError{w.nextURL, fmt.Errorf("yields %s, not a URL", gojq.TypeOf(answer))}
		}
		if err != nil {
			return nil, err
		}
		return Follow(w.client, w.first, page.reply, link)
	case w.paging.LinkHeader:
		return Follow(w.client, w.first, page.reply, nextLink(page.reply.Header))
	default:
		return nil, nil
	}
}

// nextCounted goes on until a page is empty. A short page proves nothing, since a server may cap its size.
func (w *requestWalk) nextCounted(ctx context.Context, page *page, digest uint64) (*client.Request, error) {
	if page.hasBlankRow && w.paging.Page == "" {
		return nil, errors.New("the reply has a row with no value, which the API may count or not, so the next offset is not known; ask for a column that every row has, such as an id")
	}
	count := page.records
	if count > 0 && digest == w.previous {
		return nil, errors.New("this page repeats the one before: the API ignores the paging parameter, or repeats its last page, in which case paging.more must say when to stop")
	}
	w.previous = digest
	if w.counter != nil {
		answer, err := w.counter.ask(ctx, page)
		if err != nil {
			return nil, err
		}
		listed, _ := answer.(int)
		count = int64(listed)
	}
	switch {
	case count == 0:
		return nil, nil
	case w.paging.Page != "":
		w.position++
	default:
		w.position += count
	}
	return w.atPosition()
}

func tokenValue(token any) drivers.Value {
	if text, ok := token.(string); ok {
		return drivers.TextValue(text)
	}
	text, _ := gojq.Marshal(token)
	return drivers.Value{Type: pgcopy.JSON, Text: string(text)}
}

// Follow returns the request sent again to where a reply's link leads, or nil for no link.
func Follow(c *client.Client, request *client.Request, reply *client.Reply, link string) (*client.Request, error) {
	if link == "" {
		return nil, nil
	}
	target, err := c.Follow(reply, link)
	if err != nil {
		return nil, err
	}
	next := *request
	next.URL = target
	return &next, nil
}

var (
	linkValue     = regexp.MustCompile(`<([^>]*)>((?:[^<"]|"(?:[^"\\]|\\.)*")*)`)
	linkParameter = regexp.MustCompile(`;\s*([^\s=;,]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s;,]*))`)
)

// nextLink returns the target of the Link header whose relations include "next".
func nextLink(header http.Header) string {
	for _, link := range linkValue.FindAllStringSubmatch(strings.Join(header.Values("Link"), ","), -1) {
		for _, parameter := range linkParameter.FindAllStringSubmatch(link[2], -1) {
			if strings.EqualFold(parameter[1], "rel") && slices.Contains(strings.Fields(strings.ToLower(parameter[2]+parameter[3])), "next") {
				return link[1]
			}
		}
	}
	return ""
}
