package drivers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Settings are a [source.NAME] table, with its variables expanded.
type Settings struct {
	Name string
	URL  string
	// Driver overrides the driver that the URL's scheme picks.
	Driver string
	// Password overrides the one in the URL.
	Password string
	// Dir is the folder of the defining file, to which paths are relative.
	Dir string

	MaxConnections     int
	MaxIdleConnections int
	// SharedIdle, if set, also bounds the idle connections, together with those of other sources.
	SharedIdle *IdleLimit
	// ConnectionLifetime and ConnectionIdleTime are unlimited when zero.
	ConnectionLifetime time.Duration
	ConnectionIdleTime time.Duration

	// Publication names an administrator's publication to follow a Postgres log through.
	// UnboundedLog lets a replication slot be made that can keep any amount of log.
	Publication  string
	UnboundedLog bool

	Auth      Auth
	Headers   map[string]string
	RateLimit Rate

	// Dial, if set, makes every connection, and resolves its host name. It leads through a bastion.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Tokens, if set, keeps a rotated refresh token across restarts.
	Tokens TokenStore
}

// RefuseUnused is for a driver that is not built on the HTTP one. It refuses
// headers, a rate limit, and each kind of auth but those named, such as "bearer".
func (s Settings) RefuseUnused(logins ...string) error {
	for _, kind := range s.Auth.kinds() {
		if len(logins) == 0 {
			return &SettingError{"auth", errors.New("has no effect with this driver, which logs in with url and password")}
		} else if !slices.Contains(logins, kind) {
			return &SettingError{"auth." + kind, fmt.Errorf("has no effect with this driver, which takes %s", strings.Join(logins, " or "))}
		}
	}
	notHTTP := errors.New("has no effect, since this is no HTTP source")
	switch {
	case len(s.Headers) > 0:
		return &SettingError{"headers", notHTTP}
	case s.RateLimit != Rate{}:
		return &SettingError{"rate_limit", notHTTP}
	}
	return nil
}

// Resolve returns where a path from a definition in a folder leads. It may start with "~/".
func Resolve(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// Rate is a limit of Count requests in each Per. The zero Rate is no limit.
type Rate struct {
	Count int
	Per   time.Duration
}

// TokenStore keeps rotating credentials, for all daemons. It stores bytes as they are given, so the driver encrypts them.
type TokenStore interface {
	// Update calls rotate with each stored copy of a grant's token, of which there
	// is none at first, and replaces them all with what it returns. Calls for
	// one grant do not overlap, on any daemon.
	Update(ctx context.Context, grant Grant, rotate func(copies [][]byte) ([]byte, error)) error
}

// Grant is one authorization at a provider. Several sources may share it, under any names.
type Grant interface {
	// ID is the same for every source that has the grant, and reveals no secret.
	ID() string
	// Owns reports whether stored bytes are a token of this grant.
	Owns(stored []byte) bool
}
