package client

import (
	"regexp"
	"strings"

	"github.com/rowmill/rowmill/drivers/redact"
)

const (
	excerptLength = 400
	// excerptSource bounds the work on a large body, and is far longer than any secret.
	excerptSource = 64 << 10
)

var (
	secretName = regexp.MustCompile(`(?i)key$|token|secret|passw|auth($|[^o]|oriz)|signature|credential|cookie|^(sig|appid|code)$`)
	columnKey  = regexp.MustCompile(`(?i)^(sort|order|group)`)
	htmlStart  = regexp.MustCompile(`(?i)^\s*<(!doctype html|html|head|body)`)
)

// Secrets are an HTTP source's credentials. It is safe for concurrent use.
type Secrets struct {
	redact.Set
	issued redact.Tokens
}

// IsSecret reports whether a parameter or header of that name is likely to hold a credential.
func IsSecret(name string) bool { return secretName.MatchString(name) && !columnKey.MatchString(name) }

// Add notes secrets from the configuration, each of which may be a header's whole value.
func (s *Secrets) Add(secrets ...string) {
	for _, secret := range secrets {
		s.AddHeader(secret)
	}
}

func (s *Secrets) addIssued(tokens ...string) { s.issued.Add(tokens...) }

// AddNamed notes the value of a parameter or header if its name suggests a credential.
func (s *Secrets) AddNamed(name, value string) {
	// Shorter values, as in key=id, would garble every message.
	if IsSecret(name) && len(value) >= 6 {
		s.Add(value)
	}
}

// IsHTML reports whether a body starts as a web page does.
func IsHTML(body []byte) bool { return htmlStart.Match(body) }

// Excerpt is the start of what a server said, fit for a one-line message.
func (s *Secrets) Excerpt(text string) string {
	if htmlStart.MatchString(text) {
		return "an HTML page, perhaps a login form or a proxy's error"
	}
	text = s.Redact(text[:min(len(text), excerptSource)])
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' }), " ")
	if len(text) > excerptLength {
		text = text[:excerptLength] + "..."
	}
	return strings.ToValidUTF8(text, "?")
}
