package layout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/usersql"
)

// Shape is the source's columns under their warehouse names, and as they come out of the transform.
type Shape struct {
	// Fetched converts the source's rows into those of {{fetched}}.
	Fetched Conversion
	// Transform is the dataset's transform. It is empty if the rows have already been through it.
	Transform string
	// Result are the columns of the transform's result, or else of {{fetched}}.
	Result []drivers.Column
	// Reads are the OIDs of the tables that the transform reads, other than through {{table}}.
	Reads []uint32
	// Origins maps each column of the transform's result to the source column that it copies, or to "" if it is
	// computed.
	Origins map[string]string

	names spec.Names
	// overridden are the fetched columns whose type the config chose.
	overridden []string
	// skippedKey is fetched only so that it can choose between the versions of each row.
	skippedKey string
	rehashed   []string
}

// NewShape applies the dataset's overrides, naming rules and transform to the source's columns. If it returns a
// usersql.TransformError, the Shape's Fetched is still valid. The connection must not be in a transaction.
func NewShape(ctx context.Context, in Input) (Shape, error) {
	shape, err := name(ctx, in)
	shape.Result, shape.rehashed = shape.Fetched.To, in.Rehashed
	if err != nil || in.Dataset.Transform == "" || in.Transformed || in.Conn == nil {
		return shape, err
	}
	shape.Transform = in.Dataset.Transform
	if !in.Table.Exists() && usersql.ReadsTable(shape.Transform) {
		return shape, fmt.Errorf("transform: it reads {{table}}, and %s gets its columns from the transform's result; "+
			"make the first load with a transform that does not, or create the table and set adopt = true", in.Table.Name)
	}
	described, err := usersql.DescribeTransform(ctx, in.Conn, shape.Transform, shape.Fetched.To, in.Table)
	shape.Result, shape.Reads, shape.Origins = described.Result, described.Reads, map[string]string{}
	for i, column := range described.Result {
		shape.Origins[column.Name] = ""
		if at := slices.Index(rows.Names(shape.Fetched.To), described.Origins[i]); at >= 0 {
			shape.Origins[column.Name] = shape.Fetched.From[shape.Fetched.Keep[at]].Name
		}
	}
	return shape, err
}

func name(ctx context.Context, in Input) (Shape, error) {
	if in.Named {
		return alreadyNamed(in), nil
	}
	d := in.Dataset
	known := in.Columns
	if in.Traits.Schemaless || in.KeysOnly {
		// A column that is absent from these rows is still the one that the config means.
		known = slices.Concat(in.Columns, in.Previous)
	}
	shape := Shape{Fetched: Conversion{From: in.Columns}, names: d.Names(known)}
	faults := overrideFaults(in)
	keyPosition, _ := drivers.Find(in.Columns, d.Key)
	sourceNames := map[string]string{}
	for position, column := range in.Columns {
		override := shape.names.Override(column.Name)
		as := drivers.Column{Name: shape.names.Warehouse(column.Name), Type: column.Type}
		choosesVersion := in.PicksLatest && d.Key != "" && position == keyPosition
		if table.IsOwnColumn(as.Name) || !in.wants(position) || override.Skip && !choosesVersion {
			continue
		}
		if override.Skip {
			shape.skippedKey = as.Name
		}
		other, taken := sourceNames[as.Name]
		switch {
		case column.Name == "":
			faults = append(faults, fmt.Errorf("column %d of the result has no name; give it an alias", position+1))
		case taken && other == column.Name:
			faults = append(faults, fmt.Errorf("the result has more than one column %q; give each an alias of its own", other))
		case taken:
			faults = append(faults, fmt.Errorf("columns %q and %q would both be named %q; give one an alias, or set columns.%[2]q.name", other, column.Name, as.Name))
		}
		sourceNames[as.Name] = column.Name
		if override.Type != "" && in.Conn != nil {
			chosen, err := table.ResolveType(ctx, in.Conn, override.Type)
			if err != nil {
				faults = append(faults, fmt.Errorf("columns.%s.type: %w", column.Name, err))
			}
			as.Type = chosen
			shape.overridden = append(shape.overridden, as.Name)
		}
		shape.Fetched.Add(position, as)
	}
	if count := len(shape.Fetched.To); count > drivers.MaxColumns {
		faults = append(faults, fmt.Errorf("the result has %d columns, and the limit is %d; select fewer, or skip some", count, drivers.MaxColumns))
	}
	return shape, errors.Join(faults...)
}

func alreadyNamed(in Input) Shape {
	shape := Shape{Fetched: Conversion{From: in.Columns}, names: in.Dataset.Names(in.Previous)}
	for position, column := range in.Columns {
		shape.Fetched.Add(position, column)
	}
	if key := in.Dataset.Key; shape.names.Override(key).Skip {
		shape.skippedKey = shape.names.Warehouse(key)
	}
	return shape
}

// overrideFaults returns an error for each entry of the config's "columns" that matches no column, or more than one.
// Package privacy has already checked the entries that skip or mask a column.
func overrideFaults(in Input) (faults []error) {
	for _, name := range slices.Sorted(maps.Keys(in.Dataset.Columns)) {
		isNamed := func(c drivers.Column) bool { return strings.EqualFold(c.Name, name) }
		present := slices.ContainsFunc(in.Columns, isNamed)
		override := in.Dataset.Columns[name]
		mayBeAbsent := in.Traits.Schemaless || in.KeysOnly || override.Skip || override.Mask != "" || override.Optional && !slices.ContainsFunc(in.Previous, isNamed)
		if _, err := drivers.Find(in.Columns, name); err != nil && (present || !mayBeAbsent) {
			faults = append(faults, fmt.Errorf("columns.%s: %w", name, err))
		}
	}
	return faults
}

// wants reports whether the batch has a use for the source's column at a position.
func (in Input) wants(position int) bool {
	if !in.KeysOnly || in.Dataset.Transform != "" {
		return true
	}
	return slices.ContainsFunc(in.PrimaryKey, func(name string) bool {
		found, _ := drivers.Find(in.Columns, name)
		return found == position
	})
}
