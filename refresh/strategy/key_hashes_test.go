package strategy

import (
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

func TestKeyHashesVouchOnlyForAsManyRowsAsTheyHold(t *testing.T) {
	keys := newKeyHashes([]drivers.Column{{Name: "id", Type: pgcopy.Int8}}, []string{"id"})
	add := func(from, to int64) {
		var buf pgcopy.Buffer
		for id := from; id < to; id++ {
			buf.StartRow(1)
			buf.Int8(id)
			buf.EndRow()
		}
		if err := keys.add(&buf); err != nil {
			t.Fatal(err)
		}
	}
	add(0, mostKeyHashes)
	if !keys.allDiffer() {
		t.Error("distinct keys were not recognised")
	}
	for _, repeated := range []int64{0, 1} {
		add(repeated, repeated+1)
		if keys.allDiffer() {
			t.Errorf("the key %d came again past the limit, and was missed", repeated)
		}
	}
}
