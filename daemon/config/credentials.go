package config

import (
	"fmt"
	"os"
	"regexp"

	"github.com/rowmill/rowmill/drivers/dsn"
	"github.com/rowmill/rowmill/drivers/libpq"
)

// fileParameter finds the parameters of an address that name a key, a certificate or a password file.
var fileParameter = regexp.MustCompile(`(?i)(?:file|cert|certificate|sslkey|client_key)\s*=\s*'?([^&;'\s]+)`)

// outsideState returns bytes that change when a file does that the source's driver may have read, such as a TLS key or
// ~/.pgpass. They are part of the source's Hash, so that a reload picks up a rotated key or password. They may hold a
// secret.
func (d decoder) outsideState(source *Source) []byte {
	state := []byte(source.Location)
	for _, match := range fileParameter.FindAllStringSubmatch(source.URL, -1) {
		name := dsn.Unescape(match[1])
		// libpq's paths are relative to the working folder.
		for _, path := range []string{d.resolve(name), name} {
			if info, err := os.Stat(path); err == nil {
				state = fmt.Appendf(state, " %d %d", info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	if source.Driver.Name != "postgres" {
		return state
	}
	if address, err := libpq.Parse(source.URL, nil); err == nil {
		// These may come from ~/.pgpass or a service file.
		config := address.Config()
		state = fmt.Appendf(state, " %q %q", config.User, config.Password)
	}
	return state
}
