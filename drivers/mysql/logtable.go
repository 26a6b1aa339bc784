package mysql

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/mysql/binlog"
)

// define says how to read the changes of a table whose shape is known, or why they cannot be read exactly.
func (c *logConn) define(t *catalogTable, q drivers.Query) (binlog.Definition, error) {
	d := binlog.Definition{Name: t.name, Layout: t.layout, Unlogged: c.unlogged()}
	switch {
	case t.isVersioned():
		// Unless the table declares them, the two ends of a version follow its columns.
		d.RowEnd = len(t.columns) + 1
	case t.kind != "BASE TABLE":
		return d, fmt.Errorf("it is a %s, and the log has only the changes of tables", strings.ToLower(t.kind))
	}
	if t.engine != "InnoDB" {
		return d, fmt.Errorf("its engine is %s, and only InnoDB's snapshots are known to match the log; run: alter table %s engine = InnoDB", t.engine, quoteName(t.name))
	}
	for i, column := range t.columns {
		defined := c.defineColumn(column, t.shape.Columns[i])
		defined.Skipped = q.Skips.Holds(column.name, t.shape.Columns)
		if err := c.columnFault(t, column, defined); err != nil {
			return d, err
		}
		if column.expression == "ROW END" {
			d.RowEnd = i
		}
		if defined.Generated && !defined.Skipped && t.dependsOnSession(column) {
			d.StoresSessionValues = true
		}
		d.Columns = append(d.Columns, defined)
	}
	d.Identity = identityOf(*t.shape, q)
	return d, nil
}

func (c *logConn) defineColumn(column catalogColumn, described drivers.Column) binlog.Column {
	defined := binlog.Column{
		DataType: column.dataType, Charset: column.charset, Generated: column.expression != "", To: described.Type,
		Unsigned: strings.HasSuffix(described.Native, " unsigned"),
	}
	if column.hasLabels() && !column.hasDoubtfulLabels() {
		defined.Labels, defined.Charset = parseLabels(column.columnType), ""
	}
	if column.dataType == "binary" || column.dataType == "char" && c.padsChars {
		defined.Width = column.length
	} else if column.columnType == "year(2)" {
		defined.Width = 2
	}
	return defined
}

func (c catalogColumn) hasLabels() bool { return c.dataType == "enum" || c.dataType == "set" }

// hasDoubtfulLabels reports whether the catalog may misspell them. It has "?" for a character beyond the first 65,536, such as an emoji, and is no better with bytes.
func (c catalogColumn) hasDoubtfulLabels() bool {
	isWide := slices.Contains([]string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030"}, c.charset)
	return c.hasLabels() && (c.charset == "" || isWide && strings.Contains(c.columnType, "?"))
}

var labelEscapes = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\0`, "\x00", `\n`, "\n", `\r`, "\r")

// parseLabels reads a type such as enum('a','b').
func parseLabels(columnType string) (labels []string) {
	for rest := columnType; rest != ""; {
		size, _ := dialect.Syntax.Scan(rest)
		if size < 0 {
			break
		}
		if rest[0] == '\'' {
			labels = append(labels, labelEscapes.Replace(rest[1:size-1]))
		}
		rest = rest[size:]
	}
	return labels
}

func (c *logConn) columnFault(t *catalogTable, column catalogColumn, defined binlog.Column) error {
	switch {
	case !column.hasLabels() && (strings.Contains(column.columnType, "mariadb-5.3") || strings.Contains(column.columnType, "5.5 binary format")):
		return fmt.Errorf("the column %s is stored in an old format, whose size the log does not give; run: alter table %s force", column.name, quoteName(t.name))
	case column.expression == "ROW END" && column.dataType != "timestamp":
		return errors.New("it is versioned by transaction, so the server logs statements in place of its rows")
	case defined.Skipped:
		return nil
	case column.hasDoubtfulLabels() && c.variables["binlog_row_metadata"] != "FULL":
		return fmt.Errorf("the catalog may misspell the labels of the column %s, so the log must have them; %s", column.name, c.remedy("binlog_row_metadata", "FULL"))
	case !binlog.Decodes(column.dataType):
		return fmt.Errorf("the column %s has the type %s, which rowmill cannot read from the log; skip it", column.name, column.dataType)
	case column.virtual && t.dependsOnSession(column):
		return fmt.Errorf("the virtual column %s depends on the time or the session, so the log has other values than a read gives; skip it", column.name)
	}
	return nil
}

var (
	// sessionFunction matches what a virtual column may call and get another result from, later or in another session.
	sessionFunction = regexp.MustCompile(`(?i)\b(current_\w+|cur(date|time)|utc_\w+|now|sysdate|unix_timestamp|from_unixtime|rand|uuid\w*|sys_guid|` +
		`(session_|system_)?user|database|schema|connection_id|version|dayname|monthname|encrypt)\(`)
	// sessionCalendar matches a format with the name of a month or day, and a week's number in the session's default mode.
	sessionCalendar = regexp.MustCompile(`(?s)\bdate_format\(.*%[MbWa]|\bweek\([^,]*\)|\bextract\(week `)
	stringLiteral   = regexp.MustCompile(`'(\\.|[^'])*'`)
)

// dependsOnSession reports whether a generated column's expression does. A TIMESTAMP is read in the session's time zone.
func (t *catalogTable) dependsOnSession(column catalogColumn) bool {
	if sessionCalendar.MatchString(column.expression) {
		return true
	}
	// MySQL's catalog has a backslash before each quote.
	code := strings.ToLower(stringLiteral.ReplaceAllString(strings.ReplaceAll(column.expression, `\'`, `'`), ""))
	return sessionFunction.MatchString(code) || slices.ContainsFunc(t.columns, func(other catalogColumn) bool {
		isUsed := strings.Contains(code, strings.ToLower(quote(other.name)))
		return isUsed && (other.dataType == "timestamp" || other.virtual && other.place < column.place && t.dependsOnSession(other))
	})
}

// identityOf gives the places of the primary key's columns. The other old values are then not decoded, unless the dataset has a key of its own.
func identityOf(shape drivers.Shape, q drivers.Query) (places []int) {
	for _, name := range shape.PrimaryKey {
		place, err := drivers.Find(shape.Columns, name)
		if err != nil || q.Skips.Holds(name, shape.Columns) {
			return nil
		}
		places = append(places, place)
	}
	for _, name := range q.PrimaryKey {
		if place, _ := drivers.Find(shape.Columns, name); !slices.Contains(places, place) {
			return nil
		}
	}
	return places
}

func logTable(shape drivers.Shape, d binlog.Definition) drivers.LogTable {
	// No field can fail to be marshaled.
	definition, _ := json.Marshal(d)
	table := drivers.LogTable{Columns: slices.Clone(shape.Columns), PrimaryKey: slices.Clone(shape.PrimaryKey), Definition: string(definition)}
	if d.Identity != nil {
		table.Identity = table.PrimaryKey
	}
	return table
}
