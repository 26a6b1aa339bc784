package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/rowmill/rowmill/drivers"
)

const (
	// A request is sent so many times in all while it meets retryable faults, or throttling.
	faultAttempts    = 4
	throttleAttempts = 10

	firstBackoff = 500 * time.Millisecond
	maxBackoff   = time.Minute
	// maxPause is the longest that a refresh waits when the API asks it to.
	maxPause = 15 * time.Minute
)

// Fault is an error that a service reports in a reply's body.
type Fault struct {
	Message string
	// Status, if set, is the HTTP status that the fault counts as.
	Status int
	// Wait is how long the service asks to be left alone.
	Wait time.Duration
	// StartOver says that the request will fail again, but a new read may not.
	StartOver bool
}

// NotFoundError is the API's answer 404 to a request.
type NotFoundError struct{ error }

func (e NotFoundError) Unwrap() error { return e.error }

// Do sends a request until it has a whole reply that reports no fault, or
// gives up. The reply's Body lies in the buffer. Errors have yet to pass Secrets.Hide.
func (c *Client) Do(ctx context.Context, request *Request, body *bytes.Buffer) (*Reply, error) {
	var refusedToken string
	for attempt := 1; ; attempt++ {
		if err := c.pace.wait(ctx); err != nil {
			return nil, err
		}
		reply, token, err := c.sendWithToken(ctx, request, body, refusedToken)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		var fault Fault
		if refusal, ok := errors.AsType[tokenFault](err); ok {
			fault = refusal.fault
		}
		if err == nil {
			drivers.Pulse(ctx)
			if request.Save != nil && reply.Status == http.StatusNotModified {
				return reply, nil
			}
			if fault, err = c.judge(reply, request.Private); err == nil {
				return reply, nil
			}
			if fault.Status == http.StatusNotFound && !fault.StartOver {
				return nil, NotFoundError{err}
			}
		}

		backoff := min(firstBackoff<<(attempt-1), maxBackoff)
		backoff += rand.N(backoff / 4)
		switch {
		case fault.Status == http.StatusUnauthorized && token != "" && refusedToken == "":
			refusedToken = token
		case !drivers.IsRetryable(err), fault.StartOver:
			return nil, err
		case fault.Status == http.StatusTooManyRequests || fault.Wait > 0:
			c.pace.pause(max(fault.Wait, backoff))
			if fault.Wait > maxPause {
				return nil, fmt.Errorf("%w; the API asks for a pause of %s", err, fault.Wait)
			}
			if attempt >= throttleAttempts {
				return nil, fmt.Errorf("%w (%d attempts); a rate_limit on the source may help", err, attempt)
			}
		case attempt >= faultAttempts:
			return nil, fmt.Errorf("%w (%d attempts)", err, attempt)
		default:
			if err := sleep(ctx, backoff); err != nil {
				return nil, err
			}
		}
	}
}

func (c *Client) sendWithToken(ctx context.Context, request *Request, body *bytes.Buffer, refused string) (_ *Reply, token string, err error) {
	if c.tokens != nil {
		if token, err = c.tokens.Access(ctx, refused); err != nil {
			return nil, "", err
		}
		header := http.Header{}
		maps.Copy(header, request.Header)
		header.Set("Authorization", "Bearer "+token)
		request = &Request{Method: request.Method, URL: request.URL, Header: header, Body: request.Body, Save: request.Save}
	}
	reply, err := c.send(ctx, request, body)
	return reply, token, err
}

// judge returns an error unless the reply is a result.
func (c *Client) judge(reply *Reply, private bool) (Fault, error) {
	var fault *Fault
	if c.diagnose != nil {
		fault = c.diagnose(reply)
	}
	if fault == nil {
		switch reply.Status {
		case http.StatusOK, http.StatusCreated, http.StatusNonAuthoritativeInfo, http.StatusNoContent:
			return Fault{}, nil
		}
		fault = &Fault{Message: string(reply.Body)}
	}
	if fault.Status == 0 {
		fault.Status = reply.Status
	}
	*fault = throttling(*fault, reply.Header)

	text := fmt.Sprintf("the API answered %d %s", reply.Status, http.StatusText(reply.Status))
	if excerpt := c.Secrets.Excerpt(fault.Message); excerpt != "" {
		if private {
			excerpt = drivers.NotShown
		}
		text += ": " + excerpt
	}
	if fault.Status == http.StatusUnauthorized {
		text += "; check the source's auth"
	}
	if retryableStatus(fault.Status) || fault.StartOver {
		return *fault, drivers.Retryable(errors.New(text))
	}
	return *fault, errors.New(text)
}

func retryableStatus(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests ||
		status >= 500 && status != http.StatusNotImplemented && status != http.StatusHTTPVersionNotSupported
}

// pace spaces the requests of all of a source's datasets.
type pace struct {
	limiter *rate.Limiter
	mu      sync.Mutex
	resume  time.Time
}

func newPace(limit drivers.Rate) *pace {
	every := rate.Inf
	if limit.Count > 0 {
		every = rate.Every(limit.Per / time.Duration(limit.Count))
	}
	return &pace{limiter: rate.NewLimiter(every, 1)}
}

func (p *pace) pause(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if resume := time.Now().Add(d); resume.After(p.resume) {
		p.resume = resume
	}
}

func (p *pace) wait(ctx context.Context) error {
	p.mu.Lock()
	left := time.Until(p.resume)
	p.mu.Unlock()
	if left > maxPause {
		return drivers.Retryable(fmt.Errorf("the API asked for a pause, of which %s is left", left.Round(time.Second)))
	}
	if err := sleep(ctx, left); err != nil {
		return err
	}
	return p.limiter.Wait(ctx)
}

func sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
