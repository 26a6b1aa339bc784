package drivers

import (
	"context"
	"errors"
	"fmt"
	"testing"
)

func TestDescribe(t *testing.T) {
	for want, err := range map[string]error{
		"failed to connect: there was no answer in time": fmt.Errorf("failed to connect: timeout: %w", context.DeadlineExceeded),
		"GET /orders: there was no answer in time":       fmt.Errorf("GET /orders: %w", context.DeadlineExceeded),
		"the API said: context deadline exceeded":        errors.New("the API said: context deadline exceeded"),
	} {
		if got := Describe(err); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
