package parquetfile

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// assembler puts the values of a nested column together as JSON, one row at a time.
type assembler struct {
	column *node
	json   []byte
	// scalars has the last scalar's field, and the bad values of the whole row.
	scalars pgcopy.Buffer
}

func (a *assembler) readRow() error {
	a.json = a.json[:0]
	a.scalars.Reset()
	return a.field(a.column)
}

func (a *assembler) appendRow(b *pgcopy.Buffer) {
	switch {
	case len(a.scalars.BadValues) > 0:
		b.Bad("has an element that "+a.scalars.BadValues[0].Reason, a.scalars.BadValues[0].Value)
	case string(a.json) == "null":
		b.Null()
	default:
		b.JSONB(a.json)
	}
}

// field writes a node's value, its elements or null.
func (a *assembler) field(n *node) error {
	first := n.leaves[0]
	if err := first.need(); err != nil {
		return err
	}
	brackets := "[]"
	if n.shape == pair {
		brackets = "{}"
	}
	switch isThere := first.definition() >= n.definition; {
	case !isThere && n.repeated:
		return a.absent(n, brackets)
	case !isThere:
		return a.absent(n, "null")
	case n.repeated:
		return a.elements(n, brackets)
	default:
		return a.value(n)
	}
}

// absent passes the one entry that each leaf has for a node that is NULL or empty.
func (a *assembler) absent(n *node, json string) error {
	a.json = append(a.json, json...)
	for _, l := range n.leaves {
		if err := l.need(); err != nil {
			return err
		}
		if l.definition() >= n.definition {
			return fmt.Errorf("the fields of column %q disagree", a.column.name)
		}
		l.entry++
	}
	return nil
}

func (a *assembler) elements(n *node, brackets string) error {
	first := n.leaves[0]
	a.json = append(a.json, brackets[0])
	for {
		if err := a.value(n); err != nil {
			return err
		}
		if len(a.json) > tabular.MaxRowSize {
			return tabular.ErrRowTooLong
		}
		found, err := first.hasNext()
		if !found || first.repetition() < n.repetition {
			a.json = append(a.json, brackets[1])
			return err
		}
		a.json = append(a.json, ',')
	}
}

// value writes a node that is there, or one element of it.
func (a *assembler) value(n *node) error {
	switch n.shape {
	case scalar:
		a.scalar(n.leaves[0])
		return nil
	case wrapper:
		return a.field(n.children[0])
	case pair:
		return a.pair(n.children[0], n.children[1])
	default:
		return a.object(n)
	}
}

func (a *assembler) scalar(l *leaf) {
	a.scalars.Data = a.scalars.Data[:0]
	l.appendNext(&a.scalars)
	if value, _ := pgcopy.Row(a.scalars.Data).At(0); value == nil {
		a.json = append(a.json, "null"...)
	} else {
		a.json = tabular.AppendJSON(a.json, l.as, value)
	}
}

func (a *assembler) pair(key, value *node) error {
	start := len(a.json)
	if err := a.field(key); err != nil {
		return err
	}
	if a.json[start] != '"' {
		a.json, _ = jsontext.AppendQuote(a.json[:start], slices.Clone(a.json[start:])) // JSON is valid UTF-8.
	}
	a.json = append(a.json, ':')
	return a.field(value)
}

func (a *assembler) object(n *node) (err error) {
	separator := byte('{')
	for _, child := range n.children {
		if a.json, err = jsontext.AppendQuote(append(a.json, separator), child.name); err != nil {
			return err
		}
		a.json, separator = append(a.json, ':'), ','
		if err := a.field(child); err != nil {
			return err
		}
	}
	a.json = append(a.json, '}')
	return nil
}
