package drivers

import (
	"context"
	"errors"
	"strings"
	"time"
)

// deadlineWords has the ways in which libraries pass on the end of a context's time, longest first.
var deadlineWords = strings.NewReplacer(
	"timeout: context deadline exceeded", noAnswer,
	"context deadline exceeded (Client.Timeout exceeded while awaiting headers)", noAnswer,
	"context deadline exceeded", noAnswer,
)

const noAnswer = "there was no answer in time"

// Describe is an error's text as it is stored or shown. Client libraries report a time limit
// in Go's own words, whatever cause their context was given, and Describe puts that plainly.
func Describe(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return deadlineWords.Replace(err.Error())
	}
	return err.Error()
}

// Sleep waits for d. It reports false if the context ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
