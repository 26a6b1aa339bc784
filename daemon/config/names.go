package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/BurntSushi/toml"

	"github.com/rowmill/rowmill/refresh/spec"
)

// namePart is one part of a dotted name.
type namePart struct {
	text   string
	quoted bool
}

var namePartPattern = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([^".\s](?:[^".]*[^".\s])?))\s*(\.|$)`)

// splitName reads a dotted name whose parts may be in double quotes. It returns nil for a malformed one.
func splitName(name string) (parts []namePart) {
	for {
		match := namePartPattern.FindStringSubmatch(name)
		if match == nil {
			return nil
		}
		parts = append(parts, namePart{strings.ReplaceAll(match[1], `""`, `"`) + match[2], match[1] != ""})
		if name = name[len(match[0]):]; match[3] == "" {
			return parts
		}
	}
}

func checkIdentifier(name string) error {
	switch {
	case name == "" || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%q is empty or has a control character", name)
	case len(name) > spec.MaxNameLength:
		return fmt.Errorf("%q is longer than Postgres's limit of %d bytes", name, spec.MaxNameLength)
	}
	return nil
}

func checkColumnName(name string) error {
	if strings.HasPrefix(strings.ToLower(name), "_rowmill_") {
		return errors.New(`names that start with "_rowmill_" are rowmill's own`)
	}
	return checkIdentifier(name)
}

func checkTableName(table spec.TableName) error {
	if table.Schema == "rowmill" {
		return errors.New(`the schema "rowmill" holds rowmill's own state`)
	}
	if strings.HasPrefix(table.Schema, "pg_") || table.Schema == "information_schema" {
		return fmt.Errorf("the schema name %q is reserved by Postgres", table.Schema)
	}
	if err := checkIdentifier(table.Schema); err != nil {
		return err
	}
	return checkIdentifier(table.Name)
}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

// TOMLKey spells a name as one part of a dotted key in a config file.
func TOMLKey(name string) string {
	if bareKey.MatchString(name) {
		return name
	}
	return TOMLString(name)
}

// TOMLString spells text as a TOML string.
func TOMLString(text string) string {
	if strings.Contains(text, `"`) && !strings.ContainsFunc(text, func(r rune) bool { return r == '\'' || !unicode.IsPrint(r) }) {
		return "'" + text + "'"
	}
	quoted, _ := toml.Marshal(text) // Any string can be encoded.
	return string(quoted)
}
