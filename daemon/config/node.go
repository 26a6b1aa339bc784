package config

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// node is a TOML value and where it was written.
type node struct {
	file string
	line int

	// A table has fields, a list has items, and anything else has a value.
	fields map[string]*node
	order  []string
	items  []*node
	value  any
	// digits is a float as it was written.
	digits string

	// text is the value with its variables expanded. public is the same without its secrets, and is what a stored hash
	// is made from.
	text, public string
	// unusable says that the value has a fault, or needs a variable that is not set.
	unusable bool
	// secretVariables are the values of the variables in text that are secrets.
	secretVariables []string
	// publicSum and privateSum cache the results of sum, since a node of [defaults] is part of many definitions.
	publicSum, privateSum []byte
}

func (n *node) String() string { return place(n.file, n.line) }

// field is the table's entry of this name, which is made if it is new.
func (n *node) field(name string, line int) *node {
	if n.fields == nil {
		n.fields = map[string]*node{}
	}
	if n.fields[name] == nil {
		n.set(name, &node{file: n.file, line: line})
	}
	return n.fields[name]
}

func (n *node) set(name string, child *node) {
	if n.fields[name] == nil {
		n.order = append(n.order, name)
	}
	n.fields[name] = child
}

// find returns the node at a dotted key. If that is not set, it returns the deepest node on the way, so that a fault
// still has a line.
func (n *node) find(key string) *node {
	if child := n.fields[key]; child != nil {
		return child
	}
	if first, rest, _ := strings.Cut(key, "."); n.fields[first] != nil {
		return n.fields[first].find(rest)
	}
	return n
}

// kind names the value's type for a message. The value itself may be a secret.
func (n *node) kind() string {
	switch n.value.(type) {
	case string:
		return "a string"
	case int64:
		return "an integer"
	case float64:
		return "a decimal number"
	case bool:
		return "a boolean"
	case time.Time:
		return "a date or time"
	}
	if n.fields != nil {
		return "a table"
	}
	return "a list"
}

// size is about the number of bytes that the value takes to write.
func (n *node) size() int {
	size := len(n.text) + len(" = \"\"\n")
	for _, item := range n.items {
		size += item.size()
	}
	for name, child := range n.fields {
		size += len(name) + child.size()
	}
	return size
}

// sum is a digest of the value that does not depend on layout or the order of keys.
func (n *node) sum(withSecrets bool) []byte {
	cached, text := &n.publicSum, n.public
	if withSecrets {
		cached, text = &n.privateSum, n.text
	}
	if *cached != nil {
		return *cached
	}
	data := fmt.Appendf(nil, "%s\x00%s", n.kind(), text)
	for _, item := range n.items {
		data = append(data, item.sum(withSecrets)...)
	}
	if n.fields != nil {
		for _, name := range slices.Sorted(maps.Keys(n.fields)) {
			data = append(fmt.Appendf(data, "%d:%s", len(name), name), n.fields[name].sum(withSecrets)...)
		}
	}
	sum := sha256.Sum256(data)
	*cached = sum[:]
	return *cached
}
