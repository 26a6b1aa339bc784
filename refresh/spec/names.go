package spec

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/table"
)

// MaxNameLength is the number of bytes to which Postgres truncates an identifier.
const MaxNameLength = 63

var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

// Names applies a dataset's overrides and naming rules to the columns of its source.
type Names struct {
	dataset *Dataset
	source  []drivers.Column
}

// Names returns the Names for these columns of the source. source may be nil if the columns are not known yet.
func (d *Dataset) Names(source []drivers.Column) Names { return Names{d, source} }

// Override returns the entry of "columns" for a source's column. It has Skip if only_columns leaves the column out.
func (n Names) Override(column string) Override {
	var override Override
	if name, ok := n.entryFor(column, maps.Keys(n.dataset.Columns)); ok {
		override = n.dataset.Columns[name]
	}
	if only := n.dataset.OnlyColumns; only != nil && (column != drivers.FileColumn || n.dataset.Files == "") {
		_, listed := n.entryFor(column, slices.Values(only))
		override.Skip = override.Skip || !listed
	}
	return override
}

// entryFor returns the one of names, which come from the config, that refers to a source column. Letter case is
// ignored, unless the name matches another column exactly: "email" refers to the column "Email" only if the source has
// no column "email".
func (n Names) entryFor(column string, names iter.Seq[string]) (entry string, found bool) {
	for name := range names {
		if name == column {
			return name, true
		}
		if strings.EqualFold(name, column) && !n.inSource(name) && (!found || name < entry) {
			entry, found = name, true
		}
	}
	return entry, found
}

// Warehouse returns the name that a source's column has in the warehouse.
func (n Names) Warehouse(column string) string {
	if override := n.Override(column); override.Name != "" {
		return override.Name
	}
	if n.dataset.SnakeCase {
		column = drivers.SnakeCase(column)
	}
	return legalName(FoldName(column))
}

// Find returns the position of a column that the config names, among columns that have their warehouse names.
func (n Names) Find(columns []drivers.Column, name string) (int, error) {
	wanted := n.Warehouse(name)
	position, err := n.findAlike(columns, name, wanted)
	if err != nil {
		return position, err
	}
	// If the config names a source column exactly and that column is not loaded, a different column with a similar name
	// must not be used in its place.
	found := columns[position].Name
	if found != wanted && found != name && n.inSource(name) && n.Taken(found) {
		return -1, fmt.Errorf("the column %q is not loaded", name)
	}
	return position, nil
}

func (n Names) findAlike(columns []drivers.Column, name, wanted string) (int, error) {
	if position, err := drivers.Find(columns, wanted); err == nil {
		return position, nil
	}
	if n.dataset.SnakeCase {
		// The config may use another letter case than the source, which moves the underscores: "OrderID" becomes
		// "order_id", but "orderid" stays as it is.
		plain := func(name string) string { return strings.ReplaceAll(drivers.SnakeCase(name), "_", "") }
		position := slices.IndexFunc(columns, func(c drivers.Column) bool { return plain(c.Name) == plain(name) })
		if position >= 0 {
			return position, nil
		}
	}
	return drivers.Find(columns, name)
}

// Taken reports whether some column of the source has exactly this name in the warehouse.
func (n Names) Taken(name string) bool {
	return slices.ContainsFunc(n.source, func(c drivers.Column) bool { return n.Warehouse(c.Name) == name })
}

func (n Names) inSource(name string) bool {
	return slices.ContainsFunc(n.source, func(c drivers.Column) bool { return c.Name == name })
}

// FoldName lower-cases a name that has no lower-case letter, because such a name was most likely never quoted. "ORDERS"
// becomes "orders", and "Orders" stays.
func FoldName(name string) string {
	if strings.ContainsFunc(name, unicode.IsLower) {
		return name
	}
	return strings.ToLower(name)
}

// legalName changes a name that Postgres would refuse or truncate. A system column's name gains an underscore, as in
// "xmin_". A long name is shortened and ends in a hash, so that it stays distinct from other long names.
func legalName(name string) string {
	if slices.Contains(systemColumns, name) {
		return name + "_"
	}
	if len(name) <= MaxNameLength {
		return name
	}
	suffix := fmt.Sprintf("_%08x", uint32(xxh3.HashString(name)))
	return strings.ToValidUTF8(name[:MaxNameLength-len(suffix)], "") + suffix
}

// InTable finds the table's column that has this warehouse name. A column whose letter
// case changed is still that column, unless another column of the source has the old spelling.
func (n Names) InTable(t *table.Table, name string) (table.Column, bool) {
	column, ok := t.ColumnInAnyCase(name)
	if ok && column.Name != name && n.Taken(column.Name) {
		return table.Column{}, false
	}
	return column, ok
}

// KeyInTable finds the table's column that holds the dataset's key.
func (n Names) KeyInTable(t *table.Table) (table.Column, bool) {
	stored := t.Stored()
	position, err := n.Find(stored, n.dataset.Key)
	if err != nil {
		return table.Column{}, false
	}
	return t.Column(stored[position].Name)
}

var plainWord = regexp.MustCompile(`^[\w.:+/@-]+$`)

// ShellWord quotes a name or value, if it must be, for a command that a message suggests.
func ShellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
