package binlog

import "strings"

// alter lists the effects of an ALTER. Whatever is not known to leave the rows alone counts as changing them.
func (q query) alter(t tokens) []effect {
	t.accept("online")
	// IGNORE deletes the rows that a new key does not allow.
	ignores := t.accept("ignore")
	t.accept("online")
	if !t.accept("table") {
		return nil
	}
	t.accept("if", "exists")
	effects := []effect{rebuilt(t.table(q.schema))}
	if t.accept("wait") {
		t.identifier()
	}
	t.accept("nowait")
	for _, clause := range t.split() {
		own := &effects[0]
		if !ignores && !q.garbled && keepsRows(clause) {
			continue
		}
		own.reason, own.alters = "the table was altered", true
		own.moves = own.moves || q.garbled || movesColumns(clause)
		own.relinks = own.relinks || changesCascades(clause)
		switch {
		case clause.accept("rename") && !clause.acceptAny("column", "index", "key"):
			clause.acceptAny("to", "as", "=")
			*own = renamed(own.name)
			effects = append(effects, renamed(clause.table(q.schema)))
		case clause.seek("table"):
			effects = append(effects, effect{name: clause.table(q.schema), reason: "the table was exchanged with a partition", alters: true})
		}
	}
	return effects
}

// keepsRows reports whether a clause of ALTER TABLE leaves every row and column as it is.
func keepsRows(clause tokens) bool {
	if changesCascades(clause) || clause.hasAny("versioning", "tablespace") || changesEngine(clause) {
		return false
	}
	switch {
	case clause.accept("add"):
		return !clause.has("primary", "key") && clause.acceptAny("index", "key", "unique", "fulltext", "spatial", "constraint", "check", "foreign", "partition")
	case clause.accept("drop"):
		isIndex := clause.acceptAny("index", "key", "check")
		clause.accept("if", "exists")
		return isIndex && !strings.EqualFold(clause.identifier(), "primary")
	case clause.accept("rename"):
		return clause.acceptAny("index", "key")
	case clause.accept("alter"):
		// This sets a column's default or visibility, or those of an index or a check.
		return true
	}
	return len(clause) == 0 || clause.acceptAny("algorithm", "lock", "force", "engine", "comment", "auto_increment", "row_format", "key_block_size",
		"stats_persistent", "stats_auto_recalc", "stats_sample_pages", "default", "charset", "character", "collate", "disable", "enable",
		"analyze", "check", "optimize", "rebuild", "coalesce", "partition", "remove")
}

func changesEngine(clause tokens) bool {
	if !clause.seek("engine") {
		return false
	}
	clause.accept("=")
	return !strings.EqualFold(strings.Trim(clause.identifier(), "'"), "innodb")
}

func changesCascades(clause tokens) bool {
	return clause.has("references") && (clause.has("cascade") || clause.has("set", "null") || clause.has("set", "default")) ||
		clause.starts("drop", "foreign") || clause.starts("drop", "constraint")
}

func movesColumns(clause tokens) bool {
	return clause.hasAny("first", "after", "drop", "change", "rename")
}
