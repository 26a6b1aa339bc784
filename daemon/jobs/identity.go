package jobs

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
)

// NewID returns a new name for this process. It must be the application_name of all its connections to the warehouse.
// Other processes use that to see that it is alive, and to end its sessions if it freezes.
func NewID() string {
	host, _ := os.Hostname()
	// Postgres would cut a name at 63 bytes, and replace what is not ASCII.
	host = strings.Map(func(r rune) rune { return min(max(r, '!'), '~') }, host)
	return fmt.Sprintf("rowmill %.36s %d %s", host, os.Getpid(), strings.ToLower(rand.Text()[:8]))
}
