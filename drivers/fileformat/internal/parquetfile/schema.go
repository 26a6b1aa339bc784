package parquetfile

import (
	"fmt"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// maxDepth is the deepest that a column's fields may be nested.
const maxDepth = 100

// shape is how a node is written as JSON.
type shape uint8

const (
	// scalar is a stored value.
	scalar shape = iota
	// object has a member for each child.
	object
	// wrapper is its only child. The groups around a list's elements are such.
	wrapper
	// pair is a map's key and value. Repeated, it is the members of an object.
	pair
)

// node is a column, or a field in one.
type node struct {
	name     string
	shape    shape
	repeated bool
	// definition is the level from which on the node is there. repetition is that of its further elements, if it is repeated.
	definition, repetition int16
	children               []*node
	// leaves are the stored columns under it.
	leaves []*leaf
}

func (n *node) isFlat() bool { return n.shape == scalar && !n.repeated }

func (n *node) columnType() pgcopy.Type {
	if n.isFlat() {
		return n.leaves[0].as
	}
	return pgcopy.JSONB
}

// builder walks a schema, whose stored columns are numbered in the order of that walk.
type builder struct {
	schema *schema.Schema
	leaves int
}

func buildColumns(s *schema.Schema) ([]*node, error) {
	var root node
	err := (&builder{schema: s}).addChildren(&root, s.Root(), 0)
	return root.children, err
}

func (b *builder) addChildren(parent *node, group *schema.GroupNode, depth int) error {
	for i := range group.NumFields() {
		child, err := b.build(group.Field(i), parent, depth+1)
		if err != nil {
			return err
		}
		// A group with no fields stores nothing, not even whether it is NULL.
		if len(child.leaves) > 0 {
			parent.children, parent.leaves = append(parent.children, child), append(parent.leaves, child.leaves...)
		}
	}
	return nil
}

func (b *builder) build(field schema.Node, parent *node, depth int) (*node, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("a column is nested more than %d deep", maxDepth)
	}
	n := &node{name: field.Name(), repeated: field.RepetitionType() == parquet.Repetitions.Repeated, definition: parent.definition, repetition: parent.repetition}
	if field.RepetitionType() != parquet.Repetitions.Required {
		n.definition++
	}
	if n.repeated {
		n.repetition++
	}
	group, isGroup := field.(*schema.GroupNode)
	if !isGroup {
		n.leaves = []*leaf{newLeaf(b.leaves, b.schema.Column(b.leaves))}
		b.leaves++
		return n, nil
	}
	n.shape = object
	if err := b.addChildren(n, group, depth); err != nil {
		return nil, err
	}
	if len(n.children) == 1 && n.children[0].repeated {
		n.annotate(field.ConvertedType())
	}
	return n, nil
}

// annotate makes a list or a map of a group that has one repeated child, by the format's rules for the layouts of older writers.
func (n *node) annotate(annotation schema.ConvertedType) {
	entry := n.children[0]
	switch annotation {
	case schema.ConvertedTypes.List:
		n.shape = wrapper
		if entry.shape == object && len(entry.children) == 1 && !entry.children[0].repeated && entry.name != "array" && entry.name != n.name+"_tuple" {
			entry.shape = wrapper
		}
	case schema.ConvertedTypes.Map, schema.ConvertedTypes.MapKeyValue:
		n.shape = wrapper
		if len(entry.children) == 1 {
			entry.shape = wrapper
		} else if len(entry.children) == 2 && entry.children[0].isFlat() {
			entry.shape = pair
		}
	}
}
