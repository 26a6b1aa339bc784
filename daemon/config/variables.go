package config

import (
	"errors"
	"regexp"
	"strings"

	"github.com/rowmill/rowmill/drivers/redact"
)

var variable = regexp.MustCompile(`(?s)^([A-Za-z_]\w*)(:-(.*))?$`)

// bareVariable is a variable as a shell would take it, without braces.
var bareVariable = regexp.MustCompile(`^\$([A-Za-z_]\w*)$`)

// escapes has, by the "text" tag of a key, the function that keeps a variable's value from being read as syntax, such
// as a template action.
var escapes = map[string]func(string) string{"template": escapeTemplate}

func escapeTemplate(value string) string { return strings.ReplaceAll(value, "{{", "{{`{{`}}") }

// expand sets the text and the public text of a string node, by replacing ${VAR}, ${VAR:-default} and ${file:PATH}. A
// variable that cannot be expanded stays as written. A variable's value is not searched for further variables.
func (d decoder) expand(n *node, key string, escape func(string) string) bool {
	rest := n.value.(string)
	var text, public strings.Builder
	both := func(s string) { text.WriteString(s); public.WriteString(s) }
	ok := true
	for {
		before, after, found := strings.Cut(rest, "${")
		if !found {
			break
		}
		if literal, escaped := strings.CutSuffix(before, "$"); escaped {
			both(literal + "${")
			rest = after
			continue
		}
		reference, after, closed := strings.Cut(after, "}")
		if !closed || strings.Contains(reference, "${") || !strings.HasPrefix(reference, "file:") && !variable.MatchString(reference) {
			// What follows the brace is not shown: it may be part of a password.
			ok = d.failAt(n, `%s: "${" must begin ${VAR}, ${VAR:-default} or ${file:PATH}, none inside another; write "$${" for the characters themselves`, key)
			break
		}
		both(before)
		rest = after
		value, secret, found := d.lookUp(n, key, reference)
		if !found {
			ok, value = false, "${"+reference+"}"
		} else if escape != nil {
			value = escape(value)
		}
		text.WriteString(value)
		if secret {
			d.config.secrets.hideJoined(before, value, after)
			n.secretVariables = append(n.secretVariables, value)
			value = "${}"
		}
		public.WriteString(value)
	}
	both(rest)
	n.text, n.public = text.String(), public.String()
	if d.config.secrets.AddURL(n.text) {
		n.public = redact.WithoutSecrets(n.public)
	}
	return ok
}

func (d decoder) lookUp(n *node, key, reference string) (value string, secret, found bool) {
	if d.size > maxTotalSize {
		return "", false, d.failAt(n, "%v", errTooLarge)
	}
	if path, isFile := strings.CutPrefix(reference, "file:"); isFile {
		value, err := d.readText(d.resolve(path), maxIncludeSize)
		if err != nil && (!d.NoEnv || errors.Is(err, errTooLarge)) {
			d.failAt(n, "%s: cannot read %s: %v", key, path, err)
		}
		if line, ended := strings.CutSuffix(value, "\n"); ended {
			value = strings.TrimSuffix(line, "\r")
		}
		d.config.secrets.Add(value)
		return value, true, err == nil
	}
	match := variable.FindStringSubmatch(reference)
	name := match[1]
	value, found = d.LookupEnv(name)
	if (!found || value == "") && match[2] != "" {
		value, found = match[3], true
	}
	if !found && !d.NoEnv {
		d.failAt(n, "%s: the variable %s is not set; set it, or give a default as in ${%[2]s:-value}", key, name)
	}
	if err := d.count(len(value)); err != nil {
		return "", false, d.failAt(n, "%v", err)
	}
	secret = redact.IsSecret(name, value)
	if secret {
		d.config.secrets.Add(value)
	}
	return value, secret, found
}
