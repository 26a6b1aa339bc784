package binlog

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/rowmill/rowmill/drivers/mysql/codec"
)

// query is a statement that was logged as text.
type query struct {
	sql, schema string
	mode        uint64
	// isMariaDB says which server read it.
	isMariaDB bool
	// garbled says that the text has characters outside ASCII, in a character set other than UTF-8.
	garbled bool
	// usesTemporary says that a name in it may be that of a temporary table.
	usesTemporary bool
}

func (s *scanner) parseQuery(e event) (query, error) {
	f := codec.Fields{Rest: e.body()}
	// The thread and the duration come first, and an error code comes between the two sizes.
	f.Take(8)
	schemaSize := int(f.Number(1))
	f.Take(2)
	settings := f.Take(int(f.Number(2)))
	schema := f.Take(schemaSize + 1)
	text, ok := f.Rest, !f.Short
	if ok && e.kind() == eventZipQuery {
		text, ok = s.inflater.inflate(text)
	}
	if !ok {
		return query{}, errMalformed
	}
	// These stand around most transactions, and need no memory.
	switch string(text) {
	case "BEGIN":
		return query{sql: "BEGIN"}, nil
	case "COMMIT":
		return query{sql: "COMMIT"}, nil
	}
	q := query{sql: string(text), schema: string(schema[:schemaSize]), isMariaDB: s.server.IsMariaDB, usesTemporary: e.flags()&flagUsesTemporary != 0}
	mode, collation := parseSettings(settings)
	q.mode, q.garbled = mode, !s.server.UTF8Collations[collation] && !isASCII(q.sql)
	return q, nil
}

// parseSettings finds the session's sql_mode and character set. The server writes no unknown setting before them.
func parseSettings(settings []byte) (mode uint64, collation uint16) {
	const options, sqlMode, autoIncrement, charset, catalog = 0, 1, 3, 4, 6
	f := codec.Fields{Rest: settings}
	for len(f.Rest) > 0 {
		switch f.Number(1) {
		case options, autoIncrement:
			f.Take(4)
		case sqlMode:
			mode = f.Number(8)
		case catalog:
			f.Take(int(f.Number(1)))
		case charset:
			return mode, uint16(f.Number(2))
		default:
			return mode, 0
		}
	}
	return mode, 0
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// effect is what a statement may have done to a table.
type effect struct {
	// name has no Table if all the tables of its Schema are meant. It is zero if any table at all is.
	name Name
	// garbled says that the characters of the name that are outside ASCII are not known.
	garbled bool
	// truncates says that it removed all the rows. Otherwise reason says how it changed them, if it did.
	truncates bool
	reason    string
	// alters says that the table's columns may have changed, and moves that they may stand in other places.
	alters, moves bool
	// relinks says that other changes than before may cascade from the table, or through it.
	relinks bool
	// rebuilds says that the rows may have been copied, and their stored generated columns computed anew.
	rebuilds bool
}

// unloggedWrite may reach any table, through a trigger, view or function that the login cannot see.
var unloggedWrite = effect{reason: "a statement was logged in place of its rows"}

// effects lists what a statement did, other than one that controls a transaction.
func (q query) effects() []effect {
	// A write may be long, and only its verb and the name of its table matter.
	const upToName = 5
	t, ok := q.lex(upToName)
	if verb := t; verb.acceptAny("insert", "replace", "update", "delete") {
		return q.write(t)
	}
	if ok {
		t, ok = q.lex(math.MaxInt)
	}
	if !ok {
		return []effect{{reason: "a statement in the log could not be read", alters: true, moves: true}}
	}
	if t.accept("set", "statement") {
		t.seek("for")
	}
	effects := q.effectsOf(t)
	for i := range effects {
		effects[i].garbled = q.garbled
	}
	return effects
}

func (q query) effectsOf(t tokens) []effect {
	switch {
	case len(t) == 0, t.acceptAny("flush", "grant", "revoke", "install", "uninstall"), t.starts("set", "password"), t.starts("set", "default", "role"):
		return nil
	case t.starts("analyze", "table"), t.starts("analyze", "tables"):
		// Any other ANALYZE is MariaDB's, and runs the statement that follows it.
		return nil
	case t.acceptAny("optimize", "repair"):
		return q.optimize(t)
	case t.accept("truncate"):
		t.accept("table")
		name := t.table(q.schema)
		if q.usesTemporary || q.garbled && !isASCII(name.String()) {
			return []effect{{name: name, reason: "a table of its name was truncated"}}
		}
		return []effect{{name: name, truncates: true}}
	case t.accept("alter"):
		return q.alter(t)
	case t.accept("create"):
		return q.create(t)
	case t.accept("drop"):
		return q.drop(t)
	case t.accept("rename"):
		return q.rename(t)
	}
	return q.write(t)
}

// write takes any table to have changed. The exception is Amazon RDS's own bookkeeping, which it logs
// as statements every few minutes. That stays in the schema mysql, whose tables cannot have triggers.
func (q query) write(t tokens) []effect {
	if t.accept("insert", "into") || t.accept("delete", "from") {
		if name := t.table(q.schema); name.Schema == "mysql" && strings.HasPrefix(name.Table, "rds_") {
			return []effect{{name: name, reason: unloggedWrite.reason}}
		}
	}
	return []effect{unloggedWrite}
}

func rebuilt(name Name) effect { return effect{name: name, rebuilds: true} }

func (q query) optimize(t tokens) (effects []effect) {
	t.acceptAny("table", "tables")
	for _, part := range t.split() {
		effects = append(effects, rebuilt(part.table(q.schema)))
	}
	return effects
}

func dropped(name Name) effect {
	return effect{name: name, reason: "the table was dropped or made anew", alters: true, moves: true}
}

func renamed(name Name) effect {
	return effect{name: name, reason: "a table was renamed from or to its name", alters: true, moves: true, relinks: true}
}

func (q query) create(t tokens) (effects []effect) {
	replaces, temporary := t.accept("or", "replace"), t.accept("temporary")
	switch {
	case t.accept("table"):
		// A table that did not exist was dropped or renamed before, which has been noticed.
		if mayExist := t.accept("if", "not", "exists"); !mayExist && !temporary {
			effects = append(effects, dropped(t.table(q.schema)))
		}
		if hasQuery(t) {
			effects = append(effects, unloggedWrite)
		}
	case t.acceptAny("index", "unique", "fulltext", "spatial") && t.seek("on"):
		effects = append(effects, rebuilt(t.table(q.schema)))
	case replaces && t.acceptAny("database", "schema"):
		effects = append(effects, dropped(Name{Schema: t.identifier()}))
	}
	return effects
}

// hasQuery reports whether the rest of a CREATE TABLE has a query, which may call a function that writes.
func hasQuery(t tokens) bool {
	if t.hasAny("select", "table") {
		return true
	}
	for t.seek("values") {
		if boundsPartition := t.acceptAny("less", "in"); !boundsPartition {
			return true
		}
	}
	return false
}

func (q query) drop(t tokens) (effects []effect) {
	switch {
	case t.acceptAny("table", "tables"):
		t.accept("if", "exists")
		for _, part := range t.split() {
			effects = append(effects, dropped(part.table(q.schema)))
		}
	case t.acceptAny("database", "schema"):
		t.accept("if", "exists")
		effects = append(effects, dropped(Name{Schema: t.identifier()}))
	case t.accept("index"):
		t.accept("if", "exists")
		isPrimary := strings.EqualFold(t.identifier(), "primary")
		t.seek("on")
		e := rebuilt(t.table(q.schema))
		if isPrimary {
			e.reason, e.alters = "its primary key was dropped", true
		}
		effects = append(effects, e)
	}
	return effects
}

func (q query) rename(t tokens) (effects []effect) {
	if !t.acceptAny("table", "tables") {
		return nil
	}
	t.accept("if", "exists")
	for _, pair := range t.split() {
		effects = append(effects, renamed(pair.table(q.schema)))
		pair.seek("to")
		effects = append(effects, renamed(pair.table(q.schema)))
	}
	return effects
}
