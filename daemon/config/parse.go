package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"github.com/pelletier/go-toml/v2/unstable"
)

// parseFile returns nil, having added a fault, unless the file is valid TOML.
func (l *loader) parseFile(path string) *node {
	text, err := l.readLines(path, maxFileSize)
	if err != nil {
		l.unreadable(path, err)
		return nil
	}
	if text == "" && !l.EmptyFiles {
		l.add(&node{file: path}, "", "the file is empty, as if it were still being written; finish it or remove it")
		return nil
	}
	root := &node{file: path, fields: map[string]*node{}}
	// Read the outline first, because it enforces the limits that keep toml.Decode from taking too much time and
	// memory.
	var o outline
	if err := o.read(root, []byte(text)); err != nil {
		l.add(&node{file: path, line: o.line}, "", err.Error())
		return nil
	}
	var values map[string]any
	if _, err := toml.Decode(text, &values); err != nil {
		refusal, _ := errors.AsType[toml.ParseError](err)
		// The decoder's other messages quote the value, which may be a secret.
		message := "not valid TOML: this is no valid number, date or string; text needs quotes"
		if strings.HasPrefix(refusal.Message, "Key '") {
			message = "not valid TOML: key" + strings.TrimSuffix(strings.TrimPrefix(refusal.Message, "Key"), ".")
		}
		l.add(&node{file: path, line: refusal.Position.Line}, "", message)
		return nil
	}
	root.fill(values)
	return root
}

// fill stores a decoded value in the node that the outline made for it.
func (n *node) fill(value any) {
	switch value := value.(type) {
	case map[string]any:
		if n.fields == nil {
			n.fields = map[string]*node{}
		}
		for name, child := range value {
			n.field(name, n.line).fill(child)
		}
		n.order = slices.DeleteFunc(n.order, func(name string) bool { return value[name] == nil })
	case []map[string]any:
		n.items = nil
		fillList(n, value)
	case []any:
		fillList(n, value)
	default:
		n.value, n.fields, n.order, n.items = value, nil, nil, nil
		n.text = n.typed().Text
		n.public = n.text
	}
}

func fillList[T any](n *node, values []T) {
	n.fields, n.order = nil, nil
	for len(n.items) < len(values) {
		n.items = append(n.items, &node{file: n.file, line: n.line})
	}
	for i, value := range values {
		n.items[i].fill(value)
	}
}

// outline is a first pass over a file. It finds what toml.Decode does not report: the line of every key and list item,
// and the exact digits of a decimal number. It also limits nesting, since toml.Decode takes 700 MB for 16 kB of nested
// tables.
type outline struct {
	newlines []int
	// line is the last one reached.
	line int
}

var (
	errTooDeep      = fmt.Errorf("tables and lists are nested more than %d deep", maxNesting)
	quotedCharacter = regexp.MustCompile(`:? ?(U\+[0-9A-F]+( '.')?|'[^=\[\]{},]')`)
)

func (o *outline) read(root *node, data []byte) error {
	for offset, b := range data {
		if b == '\n' {
			o.newlines = append(o.newlines, offset)
		}
	}
	var parser unstable.Parser
	parser.Reset(data)
	table, depth := root, 0
	for parser.NextExpression() {
		var err error
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			err = o.entry(table, expression, depth)
		} else if table, depth, err = o.key(root, expression, 0); err == nil {
			table.line = o.line
		}
		if err != nil {
			return err
		}
	}
	if refusal, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		offset := min(cap(data)-cap(refusal.Highlight), len(data)-1)
		o.reach(offset)
		message := quotedCharacter.ReplaceAllString(refusal.Message, "")
		if r, _ := utf8.DecodeRune(data[offset:]); r > unicode.MaxASCII && unicode.In(r, unicode.Zs, unicode.Pi, unicode.Pf) {
			message = "a non-breaking space or a curly quote; retype it as a plain one"
		} else if strings.Contains(message, "start of value") {
			message += "; text needs quotes"
		}
		return errors.New("not valid TOML: " + message)
	}
	return parser.Error()
}

func (o *outline) reach(offset int) {
	before, _ := slices.BinarySearch(o.newlines, offset)
	o.line = before + 1
}

func (o *outline) key(n *node, expression *unstable.Node, depth int) (*node, int, error) {
	for parts := expression.Key(); parts.Next(); {
		part := parts.Node()
		o.reach(int(part.Raw.Offset))
		if depth++; depth > maxNesting {
			return nil, 0, errTooDeep
		}
		if len(part.Data) > maxKeyLength {
			return nil, 0, fmt.Errorf("a key is longer than %d bytes", maxKeyLength)
		}
		n = n.field(string(part.Data), o.line)
	}
	return n, depth, nil
}

func (o *outline) entry(table *node, expression *unstable.Node, depth int) error {
	n, depth, err := o.key(table, expression, depth)
	if err != nil {
		return err
	}
	return o.value(n, expression.Value(), depth)
}

func (o *outline) value(n *node, value *unstable.Node, depth int) (err error) {
	if depth > maxNesting {
		return errTooDeep
	}
	if value.Kind == unstable.Float {
		n.digits = string(value.Data)
	}
	for children := value.Children(); err == nil && children.Next(); {
		child := children.Node()
		if value.Kind == unstable.InlineTable {
			err = o.entry(n, child, depth)
			continue
		}
		if child.Raw.Length > 0 {
			o.reach(int(child.Raw.Offset))
		}
		item := &node{file: n.file, line: o.line}
		n.items = append(n.items, item)
		err = o.value(item, child, depth+1)
	}
	return err
}
