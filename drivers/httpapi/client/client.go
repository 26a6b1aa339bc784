// Package client sends an HTTP source's requests. It logs in, keeps to the rate
// limit, waits out retryable faults, speaks to the source's own origin only, and
// keeps secrets out of its errors.
package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/rowmill/rowmill/drivers"
)

const (
	// MaxReplySize is the most bytes in a reply, once it is decompressed.
	MaxReplySize = 64 << 20
	maxRedirects = 10
	// largeGrowth is a growth of the buffer, in bytes, that only a large reply of unknown length causes.
	largeGrowth = 16 << 20
)

// Request is a request without the source's credentials.
type Request struct {
	Method string
	URL    *url.URL
	// Header overrides the source's headers.
	Header http.Header
	// Body is JSON, or nil.
	Body []byte
	// Private says that an error must not quote the reply.
	Private bool
	// Save, if set, is given the body of a 200 reply, however large, which is then not in the Reply. It is called anew for each attempt.
	// Such a request may be conditional, and so a 304 reply is no error.
	Save func(body io.Reader) error
}

// Reply is a response that was read to its end.
type Reply struct {
	// URL is where it came from, after any redirects.
	URL    *url.URL
	Status int
	Header http.Header
	Body   []byte
	// MarkedUTF8 says that the body started with UTF-8's byte-order mark, which Body leaves out.
	MarkedUTF8 bool
}

// Client is one source's connection. It is safe for concurrent use.
type Client struct {
	// Secrets holds the source's credentials, and tokens as they are issued.
	Secrets *Secrets

	base      *url.URL
	header    http.Header
	transport *http.Transport
	http      *http.Client
	tokens    *Tokens
	pace      *pace
	diagnose  func(*Reply) *Fault
}

// New checks the settings. diagnose, if not nil, reads the service's own error
// form from a reply of any status, and returns nil if it finds none.
func New(settings drivers.Settings, diagnose func(*Reply) *Fault) (*Client, error) {
	base, err := parseURL(settings.URL)
	if err != nil {
		return nil, &drivers.SettingError{Key: "url", Err: err}
	}
	c := &Client{
		Secrets:   new(Secrets),
		base:      base,
		header:    http.Header{"Accept": {"application/json"}, "User-Agent": {"rowmill"}},
		transport: newTransport(settings),
		pace:      newPace(settings.RateLimit),
		diagnose:  diagnose,
	}
	for name, value := range settings.Headers {
		if err := SetHeader(c.header, name, value); err != nil {
			return nil, &drivers.SettingError{Key: "headers", Err: err}
		}
		c.Secrets.AddNamed(name, value)
	}
	login, err := c.login(settings)
	if err != nil {
		return nil, err
	}
	base.User, base.RawQuery, base.Fragment = nil, "", ""
	c.http = &http.Client{Transport: login, CheckRedirect: c.checkRedirect}
	return c, nil
}

func parseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, errors.New("must be a URL such as https://api.example.com/v1")
	}
	return parsed, nil
}

func newTransport(settings drivers.Settings) *http.Transport {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxConnsPerHost:     settings.MaxConnections,
		MaxIdleConnsPerHost: cmp.Or(settings.MaxIdleConnections, settings.MaxConnections),
		IdleConnTimeout:     cmp.Or(settings.ConnectionIdleTime, 90*time.Second),
	}
	if settings.Dial != nil {
		transport.Proxy, transport.DialContext = nil, settings.Dial
	}
	return transport
}

// SetHeader sets a header, or says why HTTP cannot carry it, without showing the value.
func SetHeader(header http.Header, name, value string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf("%q is not a header's name", name)
	}
	if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldValue(value) {
		return fmt.Errorf("the value for header %s has a line break or control character", name)
	}
	header.Set(name, value)
	return nil
}

// Close frees idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// MaxConnections is the most connections that the client opens, or 0 if there is no limit.
func (c *Client) MaxConnections() int { return c.transport.MaxConnsPerHost }

// Header is the value that the source's settings give to a header.
func (c *Client) Header(name string) string { return c.header.Get(name) }

// Below returns the source's URL extended by a path, which is already escaped and may have a query.
func (c *Client) Below(path string) (*url.URL, error) {
	base := c.base.String()
	if path != "" && path[0] != '?' {
		base, path = strings.TrimSuffix(base, "/")+"/", strings.TrimPrefix(path, "/")
	}
	below, err := url.Parse(base + strings.NewReplacer(" ", "%20", "#", "%23").Replace(path))
	return below, withoutURL(err)
}

// Follow returns where a link in a reply leads. It refuses one that leaves the source's origin.
func (c *Client) Follow(from *Reply, link string) (*url.URL, error) {
	target, err := from.URL.Parse(strings.ReplaceAll(link, " ", "%20"))
	if err != nil {
		return nil, fmt.Errorf("the link to the next page is no URL: %w", withoutURL(err))
	}
	// A server behind a proxy that ends TLS often writes its own links with http.
	if c.base.Scheme == "https" && strings.EqualFold(target.Host, c.base.Host) {
		target.Scheme = "https"
	}
	target.User = nil
	return target, c.checkOrigin("the link to the next page", target)
}

func (c *Client) checkOrigin(what string, target *url.URL) error {
	if origin(target) != origin(c.base) {
		return fmt.Errorf("%s leads to %s, but a source speaks only to its own origin, %s; if the API has moved, change url", what, origin(target), origin(c.base))
	}
	return nil
}

func origin(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

func (c *Client) checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) > maxRedirects:
		return fmt.Errorf("more than %d redirects", maxRedirects)
	case next.Method != via[len(via)-1].Method && next.Response.StatusCode != http.StatusSeeOther:
		return fmt.Errorf("a %d redirect would drop the request's body; correct url or request.path", next.Response.StatusCode)
	}
	return c.checkOrigin("a redirect", next.URL)
}

// send makes one attempt, reading the body into the buffer.
func (c *Client) send(ctx context.Context, request *Request, body *bytes.Buffer) (*Reply, error) {
	if err := c.checkOrigin("the request", request.URL); err != nil {
		return nil, err
	}
	out, err := http.NewRequestWithContext(ctx, request.Method, request.URL.String(), bytes.NewReader(request.Body))
	if err != nil {
		return nil, withoutURL(err)
	}
	if request.Body != nil {
		out.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(out.Header, c.header)
	maps.Copy(out.Header, request.Header)
	// The transport decompresses a reply only if it was the one to ask for that.
	if request.Save == nil || request.Header.Get("Accept-Encoding") != "identity" {
		out.Header.Del("Accept-Encoding")
	}
	out.Host = cmp.Or(out.Header.Get("Host"), out.Host)

	response, err := c.http.Do(out)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer response.Body.Close()
	body.Reset()
	if request.Save != nil && response.StatusCode == http.StatusOK {
		return &Reply{URL: response.Request.URL, Status: response.StatusCode, Header: response.Header}, request.Save(response.Body)
	}
	if response.ContentLength <= MaxReplySize {
		body.Grow(int(max(response.ContentLength, 0)) + bytes.MinRead)
		room := body.Cap()
		if _, err := body.ReadFrom(io.LimitReader(response.Body, MaxReplySize+1)); err != nil {
			return nil, drivers.Retryable(fmt.Errorf("the reply was cut short: %w", err))
		}
		if body.Cap()-room >= largeGrowth {
			// The buffer doubled as it grew, and the collector has set its next goal by the old
			// and the new together. Collecting now saves about the reply's size at the peak.
			runtime.GC()
		}
	}
	if max(response.ContentLength, int64(body.Len())) > MaxReplySize {
		return nil, fmt.Errorf("the reply is larger than %d MiB; ask the API for smaller pages", MaxReplySize>>20)
	}
	reply := &Reply{URL: response.Request.URL, Status: response.StatusCode, Header: response.Header}
	reply.Body, reply.MarkedUTF8 = bytes.CutPrefix(body.Bytes(), []byte("\ufeff"))
	return reply, nil
}

// withoutURL drops the URL that net/url and net/http put into errors, since its query may hold a key.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
