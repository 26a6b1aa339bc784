package spec

import (
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/table"
)

// Identity returns the source's columns that make up the dataset's primary key. The config may name them by their
// source names or their warehouse names. It returns nil if the primary key includes a column that only the transform
// produces.
func (d *Dataset) Identity(shape drivers.Shape) []drivers.Column {
	primaryKey := d.PrimaryKey
	if len(primaryKey) == 0 {
		primaryKey = shape.PrimaryKey
	}
	names := d.Names(shape.Columns)
	var loaded, renamed []drivers.Column
	for _, column := range shape.Columns {
		if !names.Override(column.Name).Skip {
			loaded = append(loaded, column)
			renamed = append(renamed, drivers.Column{Name: names.Warehouse(column.Name)})
		}
	}
	var identity []drivers.Column
	for _, name := range primaryKey {
		if slices.Contains(table.ConstantNames(d.Constants), name) {
			continue
		}
		position, err := names.Find(renamed, name)
		if err != nil {
			return nil
		}
		identity = append(identity, loaded[position])
	}
	return identity
}

// IsUntypedKey is a drivers.ColumnTest. It reports whether a source column is part of the primary key and has no type
// override in the config.
func (d *Dataset) IsUntypedKey(column string, all []drivers.Column) bool {
	names := d.Names(all)
	renamed := []drivers.Column{{Name: names.Warehouse(column)}}
	return names.Override(column).Type == "" && slices.ContainsFunc(d.PrimaryKey, func(name string) bool {
		_, err := names.Find(renamed, name)
		return err == nil
	})
}
