// Package logging makes the logger, and keeps secrets out of what it writes.
package logging

import (
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/redact"
)

// Secrets hides the secrets of the command line, the warehouse and the current config. It is safe for concurrent use.
type Secrets struct {
	config atomic.Pointer[config.Config]
	once   sync.Once
	own    redact.Set
}

// ownSet returns the secrets that do not come from the config. It does not redact a password that is a plain word,
// since the warehouse's password is often the name of its database, or "rowmill".
func (s *Secrets) ownSet() *redact.Set {
	s.once.Do(func() { s.own.SpareWords = true })
	return &s.own
}

// SetPassword adds the warehouse's password.
func (s *Secrets) SetPassword(password string) { s.ownSet().Add(password) }

// AddAddress adds the secrets of text, if that is a URL or a connection string.
func (s *Secrets) AddAddress(text string) { s.ownSet().AddAddress(text) }

// SetConfig sets the current config.
func (s *Secrets) SetConfig(config *config.Config) { s.config.Store(config) }

// Redact replaces every secret in text.
func (s *Secrets) Redact(text string) string { return s.ownSet().Redact(s.config.Load().Redact(text)) }

// New returns a logger in the format "text" or "json".
func New(out io.Writer, format string, level slog.Level, secrets *Secrets) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		switch attr.Value.Kind() {
		case slog.KindString:
			attr.Value = slog.StringValue(secrets.Redact(attr.Value.String()))
		case slog.KindAny:
			attr.Value = slog.StringValue(secrets.Redact(describe(attr.Value.Any())))
		}
		return attr
	}}
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	default:
		return nil, fmt.Errorf(`the log format is "text" or "json", not %q`, format)
	}
}

func describe(value any) string {
	if err, ok := value.(error); ok {
		return drivers.Describe(err)
	}
	return fmt.Sprint(value)
}
