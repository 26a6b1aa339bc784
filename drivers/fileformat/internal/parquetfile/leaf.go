package parquetfile

import (
	"fmt"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// batchSize is the most entries that are decoded at once. A batch never spans pages.
const batchSize = 1024

// leaf reads one stored column as a run of entries. An entry has a definition level, which says how much of the path
// to it is not NULL, and a repetition level, which says in which list it is a further element. If all of the path is there, it has a value.
type leaf struct {
	values
	position      int
	descriptor    *schema.Column
	maxDefinition int16

	chunk                    file.ColumnChunkReader
	definitions, repetitions []int16
	// entry and value are the positions of the next in the batch, which has so many entries.
	entry, value, entries int
}

func newLeaf(position int, descriptor *schema.Column) *leaf {
	return &leaf{values: valuesOf(descriptor), position: position, descriptor: descriptor, maxDefinition: descriptor.MaxDefinitionLevel()}
}

func (l *leaf) open(group *file.RowGroupReader) (err error) {
	l.close()
	if l.definitions == nil {
		l.definitions, l.repetitions = make([]int16, batchSize), make([]int16, batchSize)
	}
	l.entry, l.entries = 0, 0
	l.chunk, err = group.Column(l.position)
	return err
}

func (l *leaf) close() {
	if l.chunk != nil {
		_ = l.chunk.Close() // It only returns buffers to their pool.
		l.chunk = nil
	}
}

// hasNext reports whether the row group has another entry.
func (l *leaf) hasNext() (bool, error) {
	for l.entry == l.entries {
		if !l.chunk.HasNext() {
			return false, l.chunk.Err()
		}
		entries, values, err := l.readBatch(l.chunk, l.definitions, l.repetitions)
		if err != nil {
			return false, err
		}
		l.entry, l.value, l.entries = 0, 0, int(entries)
		if entries == 0 || values != l.countValues() {
			return false, l.errShort()
		}
	}
	return true, nil
}

// countValues returns how many the batch's levels promise.
func (l *leaf) countValues() (count int) {
	for _, level := range l.definitions[:l.entries] {
		if level == l.maxDefinition {
			count++
		}
	}
	return count
}

// need is hasNext where there must be an entry.
func (l *leaf) need() error {
	if l.entry < l.entries {
		return nil
	}
	found, err := l.hasNext()
	if err == nil && !found {
		return l.errShort()
	}
	return err
}

func (l *leaf) errShort() error { return fmt.Errorf("column %q lacks values", l.descriptor.Path()) }

func (l *leaf) definition() int16 { return l.definitions[l.entry] }
func (l *leaf) repetition() int16 { return l.repetitions[l.entry] }

// appendNext appends the next entry's value or NULL, and moves past it.
func (l *leaf) appendNext(b *pgcopy.Buffer) {
	if l.definition() == l.maxDefinition {
		l.encode(b, l.value)
		l.value++
	} else {
		b.Null()
	}
	l.entry++
}
