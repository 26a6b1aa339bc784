package binlog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rowmill/rowmill/drivers"
)

// target is a table that is being read.
type target struct {
	Definition
	claim
	// index is its place among them.
	index int
	// identifies says for each column whether a Before or Delete has its value.
	identifies []bool
	// gapAt is the position of the last transaction that had a Gap for it.
	gapAt drivers.LogPosition
}

// watch is an Ancestor of a target.
type watch struct {
	Ancestor
	claim
	child *target
}

// interest is all that depends on the changes of one table.
type interest struct {
	targets []*target
	watches []*watch
}

// tables are those whose changes matter.
type tables struct {
	server Server
	// names are the keys of byName, in the order of the targets.
	names  []Name
	byName map[Name]*interest
	values values
	// maps has the last table map of each table id.
	maps map[uint64]*tableMap
}

// ParseDefinition reads a LogTable's Definition.
func ParseDefinition(table drivers.LogTable) (d Definition, err error) {
	if err := json.Unmarshal([]byte(table.Definition), &d); err != nil {
		return d, fmt.Errorf("reading a table's stored definition: %w", err)
	}
	return d, nil
}

func newTables(config Config) (*tables, error) {
	t := &tables{server: config.Server, byName: map[Name]*interest{}, maps: map[uint64]*tableMap{}}
	t.values.transcoders = map[string]transcoder{"": nil}
	interestIn := func(name Name) *interest {
		if t.byName[name] == nil {
			t.byName[name], t.names = &interest{}, append(t.names, name)
		}
		return t.byName[name]
	}
	for i, table := range config.Tables {
		d, err := ParseDefinition(table)
		if err != nil {
			return nil, err
		}
		added := &target{Definition: d, claim: tableClaim(d.Name, d.Layout), index: i}
		for place, column := range d.Columns {
			added.identifies = append(added.identifies, d.Identity == nil || slices.Contains(d.Identity, place))
			if err := t.values.learn(column.Charset, config.Charset); err != nil {
				return nil, fmt.Errorf("reading the character set %s: %w", column.Charset, err)
			}
		}
		own := interestIn(d.Name)
		own.targets = append(own.targets, added)
		for _, ancestor := range d.Ancestors {
			parent := interestIn(ancestor.Name)
			parent.watches = append(parent.watches, &watch{ancestor, ancestorClaim(ancestor), added})
		}
	}
	return t, nil
}

func (d *values) learn(name string, load func(string) (Charset, error)) error {
	if _, known := d.transcoders[name]; known {
		return nil
	}
	if transcode, isUnicode := unicodeCharsets[name]; isUnicode {
		d.transcoders[name] = transcode
		return nil
	}
	charset, err := load(name)
	d.transcoders[name] = charset.transcoder(name)
	return err
}

// claims yields those of every target and watch.
func (t *tables) claims(yield func(*claim) bool) {
	for _, interest := range t.byName {
		for _, target := range interest.targets {
			if !yield(&target.claim) {
				return
			}
		}
		for _, watch := range interest.watches {
			if !yield(&watch.claim) {
				return
			}
		}
	}
}

// affected lists the tables that an effect may concern.
func (t *tables) affected(e effect) (found []*interest) {
	want := t.server.Name(e.name.Schema, e.name.Table)
	if want.Table != "" && !e.garbled {
		if interest := t.byName[want]; interest != nil {
			found = append(found, interest)
		}
		return found
	}
	matches := func(part, want string) bool {
		return want == "" || part == want || e.garbled && !isASCII(part) && !isASCII(want)
	}
	for _, name := range t.names {
		if matches(name.Schema, want.Schema) && matches(name.Table, want.Table) {
			found = append(found, t.byName[name])
		}
	}
	return found
}

// tableMap is how the rows that follow an event of that kind are read.
type tableMap struct {
	body []byte
	// interest is nil if the table does not matter.
	*interest
	fields []field
	// appenders has one for each column of each target, and nil for a skipped one. It has none for a target that the fields do not fit.
	appenders [][]appender
}

// maxMaps bounds the table ids that are remembered, since a server issues a new one whenever it opens a table again.
const maxMaps = 20_000

// forgetMaps is called between transactions.
func (t *tables) forgetMaps() {
	if len(t.maps) > maxMaps {
		clear(t.maps)
	}
}

func (t *tables) addMap(body []byte) error {
	id := littleEndian(body[:min(tableIDSize, len(body))])
	if known := t.maps[id]; known != nil && bytes.Equal(known.body, body) {
		return nil
	}
	schema, table, fields, err := parseTableMap(body)
	if err != nil {
		return err
	}
	m := &tableMap{body: bytes.Clone(body), interest: t.byName[t.server.Name(schema, table)]}
	if m.interest != nil {
		m.fields = fields
		for _, target := range m.targets {
			m.appenders = append(m.appenders, t.fit(target, fields))
		}
	}
	t.maps[id] = m
	return nil
}

// fit returns nil if the fields are not the target's columns. MariaDB follows those with hidden
// ones: the two ends of a row's version, and then a hash for each unique index on a long value.
func (t *tables) fit(target *target, fields []field) []appender {
	count := max(len(target.Columns), target.RowEnd+1)
	isVisible := func(f field) bool { return f.kind != typeLongLong }
	if len(fields) < count || slices.ContainsFunc(fields[count:], isVisible) || target.RowEnd > 0 && fields[target.RowEnd].kind != typeTimestamp {
		return nil
	}
	appenders := make([]appender, len(target.Columns))
	for i, column := range target.Columns {
		if column.Skipped {
			continue
		}
		if appenders[i] = t.values.appender(column, fields[i]); appenders[i] == nil {
			return nil
		}
	}
	return appenders
}
