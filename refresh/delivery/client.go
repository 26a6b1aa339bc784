package delivery

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	apiclient "github.com/rowmill/rowmill/drivers/httpapi/client"
)

// httpClient follows no redirect, which would take the rows and the credentials elsewhere.
var httpClient = &http.Client{
	Timeout:       2 * time.Minute,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

const (
	// maxReply is how many bytes of a reply are read, so that its connection can be reused. maxQuoted is how many of
	// them an error shows.
	maxReply  = 64 << 10
	maxQuoted = 200
	// maxRetryAfter bounds the wait that an endpoint can ask for.
	maxRetryAfter = 24 * time.Hour
)

// client makes the requests of one call of Send.
type client struct {
	accepted   int
	retryAfter time.Duration
}

// newRequest returns a request with a JSON body. The error does not quote the URL, which may hold a key.
func newRequest(ctx context.Context, method, url string, headers map[string]string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, cmp.Or(method, http.MethodPost), url, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL or the method is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	return request, nil
}

func (c *client) send(request *http.Request) error {
	response, err := httpClient.Do(request)
	if err != nil {
		// The *url.Error is unwrapped because it quotes the URL, which may hold a secret.
		return fmt.Errorf("%s: %w", request.URL.Host, cmp.Or(errors.Unwrap(err), err))
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(io.LimitReader(response.Body, maxReply)) // The status has said whether the request was accepted.
	if response.StatusCode/100 == 2 {
		c.accepted++
		return nil
	}
	c.retryAfter = max(c.retryAfter, min(apiclient.RetryAfter(response.Header), maxRetryAfter))
	message := fmt.Sprintf("%s answered %d %s", request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
	if quoted := excerpt(reply); quoted != "" {
		message += ": " + quoted
	}
	return errors.New(message)
}

// excerpt is the start of a reply, on one line. It ends at a whole word, so that a secret
// which the reply repeats is there in full to be redacted, or is not there at all.
func excerpt(reply []byte) string {
	text := strings.Join(strings.Fields(string(reply)), " ")
	if len(text) <= maxQuoted {
		return text
	}
	end := strings.LastIndexAny(text[:maxQuoted], ` ",<>`)
	return text[:end+1] + "…"
}
