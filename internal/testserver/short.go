package testserver

import "testing"

// SkipIfShort leaves a long test out of "go test -short". CI runs each package that calls it once more, without -short.
func SkipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("a long test; run it without -short")
	}
}
