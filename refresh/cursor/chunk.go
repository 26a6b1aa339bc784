package cursor

import (
	"context"
	"encoding/binary"
	"errors"
	"math"

	"github.com/rowmill/rowmill/refresh/spill"
)

// Store keeps one dataset's fingerprints between refreshes, in chunks whose bytes it does not interpret. Each change
// names the batch that makes it, so that a revert can take it back.
type Store interface {
	// Load calls visit with every chunk whose highest rank is at least from. data is valid only during the call.
	Load(ctx context.Context, from int64, visit func(id int64, data []byte) error) error
	// Add stores a chunk whose highest rank is high.
	Add(ctx context.Context, batch, high int64, data []byte) error
	// Drop removes the chunks with these ids, and those whose highest rank is less than below.
	Drop(ctx context.Context, batch int64, ids []int64, below int64) error
	// Clear removes every chunk.
	Clear(ctx context.Context, batch int64) error
}

// chunkWriter gathers fingerprints, and adds them to a Store in chunks of at most size fingerprints.
type chunkWriter struct {
	store   Store
	batch   int64
	size    int64
	pending []spill.Record
}

func (w *chunkWriter) add(ctx context.Context, fingerprint spill.Record) error {
	w.pending = append(w.pending, fingerprint)
	if int64(len(w.pending)) < w.size {
		return nil
	}
	return w.flush(ctx)
}

func (w *chunkWriter) flush(ctx context.Context) error {
	if len(w.pending) == 0 {
		return nil
	}
	data, high := encodeChunk(w.pending)
	w.pending = w.pending[:0]
	return w.store.Add(ctx, w.batch, high, data)
}

// A chunk starts with one byte of these flags, which say which hashes it stores. Each fingerprint follows as its rank
// and then those hashes. The rank is a varint of the difference from the rank before, and a hash is eight bytes,
// little-endian.
const (
	hasGroup = 1 << iota // Without it, the group equals the rank.
	hasExact             // Without it, the exact hash is 0.
)

// encodeChunk returns the chunk of some fingerprints, and their highest rank.
func encodeChunk(fingerprints []spill.Record) (data []byte, high int64) {
	var flags byte
	high = math.MinInt64
	for _, f := range fingerprints {
		if f.Group != uint64(f.Ref) {
			flags |= hasGroup
		}
		if f.Exact != 0 {
			flags |= hasExact
		}
		high = max(high, f.Ref)
	}
	data = append(data, flags)
	var previous int64
	for _, f := range fingerprints {
		data = binary.AppendVarint(data, f.Ref-previous)
		previous = f.Ref
		if flags&hasGroup != 0 {
			data = binary.LittleEndian.AppendUint64(data, f.Group)
		}
		if flags&hasExact != 0 {
			data = binary.LittleEndian.AppendUint64(data, f.Exact)
		}
	}
	return data, high
}

var errDamagedChunk = errors.New("a row of rowmill.seen is damaged; run refresh --full")

// decodeChunk calls visit with each fingerprint of a chunk.
func decodeChunk(data []byte, visit func(spill.Record)) error {
	if len(data) == 0 {
		return errDamagedChunk
	}
	flags, data := data[0], data[1:]
	partsSize := 0
	if flags&hasGroup != 0 {
		partsSize += 8
	}
	if flags&hasExact != 0 {
		partsSize += 8
	}
	var f spill.Record
	for len(data) > 0 {
		difference, n := binary.Varint(data)
		if n <= 0 || len(data) < n+partsSize {
			return errDamagedChunk
		}
		data = data[n:]
		f.Ref += difference
		f.Group = uint64(f.Ref)
		if flags&hasGroup != 0 {
			f.Group = binary.LittleEndian.Uint64(data)
			data = data[8:]
		}
		if flags&hasExact != 0 {
			f.Exact = binary.LittleEndian.Uint64(data)
			data = data[8:]
		}
		visit(f)
	}
	return nil
}
