package binlog

import "math"

// ForeignKey is a reference from some of a table's columns to those of its parent.
type ForeignKey struct {
	Parent                 Name
	Columns, ParentColumns []string
	// OnDelete and OnUpdate are the actions in capitals, such as "SET NULL". They may be empty for the default.
	OnDelete, OnUpdate string
}

// ParseForeignKeys finds the foreign keys in the output of SHOW CREATE TABLE under an empty sql_mode, with quoted names.
func ParseForeignKeys(schema, createTable string) (keys []ForeignKey) {
	t, _ := query{sql: createTable}.lex(math.MaxInt)
	t.seek("(")
	for _, clause := range t.split() {
		if !clause.seek("foreign", "key") {
			continue
		}
		key := ForeignKey{Columns: clause.identifiers()}
		clause.accept("references")
		key.Parent = clause.table(schema)
		key.ParentColumns = clause.identifiers()
		key.OnDelete, key.OnUpdate = clause.action("delete"), clause.action("update")
		keys = append(keys, key)
	}
	return keys
}

// identifiers takes a list of names in parentheses.
func (t *tokens) identifiers() (names []string) {
	for t.acceptAny("(", ",") {
		names = append(names, t.identifier())
	}
	t.accept(")")
	return names
}

func (t tokens) action(on string) string {
	if !t.seek("on", on) {
		return ""
	}
	action := t.identifier()
	if action == "SET" || action == "NO" {
		action += " " + t.identifier()
	}
	return action
}
