package httpapi

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// inherit gives each record these columns of its parent. They say nothing of what the API's own records are like.
func (r *Records) inherit(columns []drivers.Column) {
	r.parentColumns = columns
	r.known = slices.DeleteFunc(slices.Clone(r.known), func(known drivers.Column) bool {
		return slices.ContainsFunc(columns, func(c drivers.Column) bool { return c.Name == known.Name })
	})
}

// EndRecord gives the record under way its parent's values, if it has a parent, and ends it.
func (r *Records) EndRecord() error {
	for i, column := range r.parentColumns {
		r.Field([]byte(column.Name)).Bytes(r.parent.Row.Field(i))
	}
	return r.Spool.EndRecord()
}

// checkName refuses a field whose name is taken by a column of the parent's.
func (r *Records) checkName(name []byte) error {
	for _, column := range r.parentColumns {
		if column.Name == string(name) {
			return fmt.Errorf("a record has a field %q, which is also the column for its parent's value; rename the field in records, "+
				`as in '.data[] | .own_%[2]s = .%[2]s | del(.%[2]s)'`, name, name)
		}
	}
	return nil
}

// childRows returns the records, with the parents' columns first. Those pass through the spool as bytes, since they are already encoded.
func (r *Records) childRows() (drivers.Rows, error) {
	var known []drivers.Column
	for _, column := range r.parentColumns {
		known = append(known, drivers.Column{Name: column.Name, Type: pgcopy.Bytea})
	}
	rows, err := r.Rows(append(known, r.known...), nil)
	if err != nil {
		return nil, err
	}
	columns := slices.Clone(rows.Columns())
	copy(columns, r.parentColumns)
	return relabelled{rows, columns}, nil
}

// relabelled are rows whose columns have other types.
type relabelled struct {
	drivers.Rows
	columns []drivers.Column
}

func (r relabelled) Columns() []drivers.Column { return r.columns }

// parentValueError means that a parent's value would not stay the same text in its place in a request.
type parentValueError struct{ name, reason string }

func (e *parentValueError) Error() string {
	return fmt.Sprintf("the value of {{parent %q}} %s", e.name, e.reason)
}

// checkParent judges the parent's values that the request's path and headers use. Anywhere else, every value can be escaped.
func (r *renderer) checkParent() error {
	check := func(key, source string, judge func(string) string) error {
		template, err := r.template(source)
		if err != nil {
			return inKey(key, err)
		}
		for _, name := range template.Parents() {
			value, given := r.bindings.Parent[name]
			if reason := judge(value.Text); given && reason != "" {
				return inKey(key, &parentValueError{name, reason})
			}
		}
		return nil
	}
	for name, source := range r.request.Headers {
		if err := check("request.headers."+name, source, unfitForHeader); err != nil {
			return err
		}
	}
	return check("request.path", r.request.Path, unfitForPath)
}

// unfitForPath returns a reason or "". Servers take %2E for a dot, so escaping would not help.
func unfitForPath(text string) string {
	if text == "" || text == "." || text == ".." {
		return "would lead to another path"
	}
	return ""
}

func unfitForHeader(text string) string {
	if strings.TrimSpace(text) != text || !httpguts.ValidHeaderFieldValue(text) {
		return "has a line break, a control character or a space at one end, which a header cannot carry"
	}
	return ""
}
