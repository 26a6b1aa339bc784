package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rowmill/rowmill/daemon/schedule"
	"github.com/rowmill/rowmill/drivers/fileformat"
)

// decoder fills Go values from nodes, by their toml tags. Unlike the TOML library's decoder, it continues after a
// fault, matches keys in their exact letter case, and accepts no value of the wrong type.
type decoder struct {
	*loader
	// dir is the folder of the file.
	dir string
	// subject begins each message, as in `dataset "orders"`.
	subject string
}

// form is a type that has its own syntax in the config, such as the rate "10/s". It decodes itself, and describes
// itself for the JSON Schema.
type form interface {
	decode(d decoder, n *node, key string) bool
	schema() *schema
}

// formOf returns the value at a pointer as a form, if it is one. Types of other packages cannot have the unexported
// methods, so they are converted to local types.
func formOf(pointer reflect.Value) (form, bool) {
	switch value := pointer.Interface().(type) {
	case *fileformat.Header:
		return (*headerLine)(value), true
	case *fileformat.Texts:
		return (*textList)(value), true
	default:
		custom, ok := value.(form)
		return custom, ok
	}
}

func (d decoder) about(kind, name string) decoder {
	d.subject = kind + " " + strconv.Quote(name)
	return d
}

// failAt adds a fault, and returns false.
func (d decoder) failAt(n *node, format string, args ...any) bool {
	d.add(n, d.subject, fmt.Sprintf(format, args...))
	return false
}

func (d decoder) mismatch(n *node, key, want string) bool {
	return d.failAt(n, "%s must be %s, not %s", key, want, n.kind())
}

// decode stores a node's value in into. It reports whether the whole value is usable, and marks the node as unusable
// otherwise.
func (d decoder) decode(n *node, key string, into reflect.Value, tag reflect.StructTag) (ok bool) {
	defer func() { n.unusable = !ok }()
	if custom, ok := formOf(into.Addr()); ok {
		return custom.decode(d, n, key)
	}
	switch kind := into.Kind(); {
	case into.Type() == reflect.TypeFor[time.Duration]():
		return d.duration(n, key, into, tag)
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return d.decode(n, key, into.Elem(), tag)
	case kind == reflect.Struct:
		return d.table(n, key, into)
	case kind == reflect.Map:
		return d.entries(n, key, into, tag)
	case kind == reflect.Slice:
		return d.list(n, key, into, tag)
	case kind == reflect.String:
		return d.word(n, key, into, tag)
	case kind == reflect.Bool:
		return d.boolean(n, key, into)
	case into.CanInt():
		return d.integer(n, key, into, tag)
	default:
		return d.failAt(n, "%s cannot be set in a file", key)
	}
}

// keySet is the keys of a struct type.
type keySet struct {
	names  []string
	fields map[string]reflect.StructField
}

var keySets sync.Map

func keysOf(t reflect.Type) keySet {
	if known, ok := keySets.Load(t); ok {
		return known.(keySet)
	}
	keys := keySet{fields: map[string]reflect.StructField{}}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("toml"), ","); name != "" && name != "-" {
			keys.names, keys.fields[name] = append(keys.names, name), field
		}
	}
	keySets.Store(t, keys)
	return keys
}

func subkey(key, name string) string {
	if key == "" {
		return name
	}
	return key + "." + name
}

// refuseUnknownKeys adds a fault for each key that the struct type t lacks. If the key looks like a misspelling, it
// adds the intended key as unusable, so that this is not also reported as missing.
func (d decoder) refuseUnknownKeys(n *node, key string, t reflect.Type) (ok bool) {
	keys := keysOf(t)
	ok = true
	for _, name := range n.order {
		if _, known := keys.fields[name]; known {
			continue
		}
		ok = d.failAt(n.fields[name], "unknown key %q%s", subkey(key, name), hint(name, keys.names))
		if meant := nearest(name, keys.names); meant != "" && n.fields[meant] == nil {
			n.fields[meant] = &node{file: n.file, line: n.fields[name].line, fields: map[string]*node{}, unusable: true}
		}
	}
	return ok
}

func (d decoder) table(n *node, key string, into reflect.Value) bool {
	if n.fields == nil {
		return d.mismatch(n, key, "a table")
	}
	keys := keysOf(into.Type())
	ok := d.refuseUnknownKeys(n, key, into.Type())
	for _, name := range n.order {
		if field, known := keys.fields[name]; known {
			ok = d.decode(n.fields[name], subkey(key, name), into.FieldByIndex(field.Index), field.Tag) && ok
		}
	}
	// The tag "required" applies only to nested tables. The top-level keys of a source or a dataset are checked
	// elsewhere.
	if key == "" {
		return ok
	}
	for _, name := range keys.names {
		if child := n.fields[name]; keys.fields[name].Tag.Get("required") != "" && (child == nil || child.value != nil && child.text == "") {
			ok = d.failAt(n, "%s needs %q", key, name)
		}
	}
	return ok
}

func (d decoder) entries(n *node, key string, into reflect.Value, tag reflect.StructTag) bool {
	if n.fields == nil {
		return d.mismatch(n, key, "a table")
	}
	into.Set(reflect.MakeMapWithSize(into.Type(), len(n.fields)))
	ok := true
	for _, name := range n.order {
		child, entry := n.fields[name], reflect.New(into.Type().Elem()).Elem()
		if _, isString := child.value.(string); !isString && child.value != nil && entry.Kind() == reflect.String && tag.Get("text") != "sql" {
			// A header or query parameter such as limit = 100.
			entry.SetString(child.text)
		} else {
			ok = d.decode(child, subkey(key, name), entry, tag) && ok
		}
		into.SetMapIndex(reflect.ValueOf(name), entry)
	}
	return ok
}

func (d decoder) list(n *node, key string, into reflect.Value, tag reflect.StructTag) bool {
	if n.fields != nil || n.value != nil {
		return d.mismatch(n, key, "a list in square brackets")
	}
	if len(n.items) == 0 && tag.Get("min") != "" {
		return d.failAt(n, "%s is empty", key)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(n.items), len(n.items)))
	ok := true
	for i, item := range n.items {
		ok = d.decode(item, "each of "+strings.TrimPrefix(key, "each of "), into.Index(i), `min:"1"`) && ok
	}
	return ok
}

func (d decoder) word(n *node, key string, into reflect.Value, tag reflect.StructTag) bool {
	if _, ok := n.value.(string); !ok {
		return d.mismatch(n, key, "a string in quotes")
	}
	ok := tag.Get("text") == "sql" || d.expand(n, key, escapes[tag.Get("text")])
	into.SetString(n.text)
	if ok && n.text == "" && tag.Get("min") != "" {
		return d.failAt(n, "%s must not be empty", key)
	}
	choices := choicesOf(into.Type(), tag)
	if !ok || choices == nil {
		return ok
	}
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, n.text) })
	if i < 0 {
		return d.failAt(n, "unknown %s %q%s", key, n.text, hint(n.text, choices))
	}
	into.SetString(choices[i])
	n.public = choices[i]
	return true
}

// literal checks that a value has the wanted type. It also accepts a string with a variable, as in retries =
// "${RETRIES}", since TOML allows a variable only in a string.
func (d decoder) literal(n *node, key, want string) bool {
	if written, ok := n.value.(string); ok && strings.Contains(written, "${") {
		return d.expand(n, key, nil)
	}
	return n.kind() == want || d.mismatch(n, key, want)
}

func (d decoder) boolean(n *node, key string, into reflect.Value) bool {
	if !d.literal(n, key, "a boolean") {
		return false
	}
	value, err := strconv.ParseBool(n.text)
	into.SetBool(value)
	return err == nil || d.failAt(n, "%s must be true or false", key)
}

func (d decoder) integer(n *node, key string, into reflect.Value, tag reflect.StructTag) bool {
	if !d.literal(n, key, "an integer") {
		return false
	}
	const most = 2_000_000_000
	least, _ := strconv.ParseInt(tag.Get("min"), 10, 64)
	value, err := strconv.ParseInt(n.text, 10, 64)
	if err != nil || value < least || value > most {
		return d.failAt(n, "%s must be a whole number from %d to %d", key, least, most)
	}
	into.SetInt(value)
	return true
}

// phrase checks that a value is a string, and expands its variables. want describes the expected syntax, for the fault.
func (d decoder) phrase(n *node, key, want string) bool {
	if _, ok := n.value.(string); !ok {
		return d.mismatch(n, key, want)
	}
	return d.expand(n, key, nil)
}

func (d decoder) duration(n *node, key string, into reflect.Value, tag reflect.StructTag) bool {
	if !d.phrase(n, key, `a string with a unit, such as "90s" or "2d"`) {
		return false
	}
	value, err := schedule.ParseDuration(n.text)
	if err != nil {
		return d.failAt(n, "%s: %v", key, err)
	}
	into.SetInt(int64(value))
	return value > 0 || tag.Get("min") == "" || d.failAt(n, "%s must be longer than zero", key)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
