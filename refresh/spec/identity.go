package spec

import (
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/table"
)

// Identity returns the source's columns that make up the dataset's primary key, which the config may
// call by their warehouse names. There are none if the key has a column that only the transform makes.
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

// IsUntypedKey is the drivers.ColumnTest for the source's columns that are in the primary key, and that the config gives no type.
func (d *Dataset) IsUntypedKey(column string, all []drivers.Column) bool {
	names := d.Names(all)
	renamed := []drivers.Column{{Name: names.Warehouse(column)}}
	return names.Override(column).Type == "" && slices.ContainsFunc(d.PrimaryKey, func(name string) bool {
		_, err := names.Find(renamed, name)
		return err == nil
	})
}
