package config

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/drivers/redact"
)

var (
	publicHeader = regexp.MustCompile(`(?i)^(accept(-.*)?|content-type|user-agent|prefer|cache-control|.*version)$`)
	action       = regexp.MustCompile(`\{\{.*\}\}`)
	jsonMember   = regexp.MustCompile(`"([^"\\]+)"\s*:\s*("(?:[^"\\]|\\.)*")`)
)

// secrets are the secrets of a whole config. Its methods find secrets in a node, add them to the set that is redacted
// from messages, and remove them from the node's public text.
type secrets struct{ redact.Set }

// Redact replaces every secret of the configuration in text with "[redacted]". It is safe for concurrent use.
func (c *Config) Redact(text string) string {
	if c == nil || c.secrets == nil {
		return text
	}
	return c.secrets.Redact(text)
}

// hide makes a whole value a secret, unless it has a template action and no environment variable.
func (s *secrets) hide(n *node) {
	if n == nil || n.value == nil || n.text == n.value && action.MatchString(n.text) {
		return
	}
	n.public = ""
	s.AddHeader(n.text)
}

// hideWhole makes a value a secret, whatever it looks like.
func (s *secrets) hideWhole(n *node) {
	if n == nil {
		return
	}
	n.public = ""
	s.Add(n.text)
}

// hideIn finds the secrets of a table: the values of headers, and those whose key looks secret.
func (s *secrets) hideIn(n *node, isHeaders bool) {
	if n == nil {
		return
	}
	for _, item := range n.items {
		s.hideIn(item, false)
	}
	for name, child := range n.fields {
		isPrivateHeader := isHeaders && !publicHeader.MatchString(name)
		switch {
		case child.value != nil && redact.IsSecret(name, child.text), isPrivateHeader && mayBeCredential(child.text):
			s.hide(child)
		case isPrivateHeader:
			child.public = ""
		}
		s.hideIn(child, name == "headers")
	}
}

// mayBeCredential is false for a header's value such as 2, "eu" or true.
func mayBeCredential(value string) bool {
	const leastLength = 4
	_, err := strconv.ParseBool(value)
	return err != nil && len(value) >= leastLength
}

// hideInJSON is hideIn for a body given as text.
func (s *secrets) hideInJSON(n *node) {
	strip := func(member string) string {
		match := jsonMember.FindStringSubmatch(member)
		var value string
		if json.Unmarshal([]byte(match[2]), &value) != nil || !redact.IsSecret(match[1], value) || action.MatchString(value) || value == "${}" {
			return member
		}
		s.Add(value)
		return match[1]
	}
	jsonMember.ReplaceAllStringFunc(n.text, strip)
	n.public = jsonMember.ReplaceAllStringFunc(n.public, strip)
}

// hideInWebhook treats the long parts of a URL's path and query as secrets, since many webhooks are authenticated by
// their URL alone.
func (s *secrets) hideInWebhook(n *node) {
	const tokenLength = 20
	for part := range strings.FieldsFuncSeq(n.text, func(r rune) bool { return strings.ContainsRune("/?&=", r) }) {
		if len(part) >= tokenLength && !strings.ContainsAny(part, ".:") {
			s.AddEscaped(part)
			n.public = strings.ReplaceAll(n.public, part, "")
		}
	}
}

var wordEnd, wordStart = regexp.MustCompile(`\w*$`), regexp.MustCompile(`^\w*`)

// hideJoined hides the whole word of which a secret variable is a part, as in "/bot${TOKEN}". Redaction would not find
// a short secret inside a longer word.
func (s *secrets) hideJoined(before, secret, after string) {
	if word := wordEnd.FindString(before) + secret + wordStart.FindString(after); word != secret && secret != "" {
		s.Add(word)
	}
}
