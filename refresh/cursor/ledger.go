package cursor

import (
	"context"
	"errors"
	"math"

	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/spill"
)

// nullRank is the rank of a NULL key, which never settles. The highest possible key has it too.
const nullRank = math.MaxInt64

// ledger holds the fingerprints that one refresh works with, and writes their changes to the Store. It has nothing to
// do with package ledger.
//
// A fingerprint is a spill.Record whose Ref is the rank of the row's key.
type ledger struct {
	store  Store
	limits Limits

	// loaded are the fingerprints of earlier refreshes, in the order of their chunks. Other code refers to one by its
	// number, which is its index here.
	loaded spill.List
	chunks []loadedChunk
	// lowest is the rank from which keys are rechecked. loaded may have lower ones too, since chunks are loaded whole.
	lowest int64
	// outdated are the numbers of the loaded fingerprints that are to be dropped.
	outdated match.Set
	// added are the fingerprints of the rows that this refresh passes on.
	added spill.List
	// startedOver says that nothing in the Store is valid any more.
	startedOver bool
}

// loadedChunk is a chunk whose fingerprints have the numbers from start up to, and not including, end.
type loadedChunk struct{ id, start, end int64 }

// load reads the fingerprints from a rank on, in place of any that were loaded before.
func (l *ledger) load(ctx context.Context, lowest int64) error {
	l.loaded.Close()
	l.chunks = nil
	l.lowest = lowest
	if l.startedOver {
		return nil
	}
	return l.store.Load(ctx, lowest, func(id int64, data []byte) error {
		start := l.loaded.Len()
		err := decodeChunk(data, l.loaded.Append)
		l.chunks = append(l.chunks, loadedChunk{id: id, start: start, end: l.loaded.Len()})
		return err
	})
}

// startOver gives up all stored fingerprints. It returns those that were loaded, which the caller must close.
func (l *ledger) startOver() spill.List {
	loaded := l.loaded
	l.loaded = spill.List{}
	l.chunks = nil
	l.startedOver = true
	return loaded
}

func (l *ledger) close() {
	l.loaded.Close()
	l.added.Close()
}

// eachRechecked calls visit with the number and value of every loaded fingerprint whose key this refresh rechecks.
func (l *ledger) eachRechecked(visit func(number int64, fingerprint spill.Record)) error {
	return eachNumbered(&l.loaded, func(number int64, fingerprint spill.Record) {
		if fingerprint.Ref >= l.lowest {
			visit(number, fingerprint)
		}
	})
}

// eachValid calls visit with every fingerprint that is added, or is loaded and not outdated.
func (l *ledger) eachValid(visit func(spill.Record)) error {
	loadedErr := eachNumbered(&l.loaded, func(number int64, fingerprint spill.Record) {
		if !l.outdated.Has(number) {
			visit(fingerprint)
		}
	})
	addedErr := eachNumbered(&l.added, func(_ int64, fingerprint spill.Record) { visit(fingerprint) })
	return errors.Join(loadedErr, addedErr)
}

// eachNumbered calls visit with every record of a list, and its number.
func eachNumbered(list *spill.List, visit func(number int64, record spill.Record)) error {
	records := list.Read(0, list.Len())
	for number := int64(0); ; number++ {
		record, ok := records.Next()
		if !ok {
			return records.Err()
		}
		visit(number, record)
	}
}

// boundaries are a Position's floor and top as ranks. Each is the lowest rank whose fingerprints a recheck from there
// needs.
type boundaries struct{ floor, top int64 }

// save writes the changes to the Store, for a Position whose boundaries move from before to after.
func (l *ledger) save(ctx context.Context, batch int64, before, after boundaries) error {
	rewritten := l.chunksToRewrite(after.top > before.top)
	var ids []int64
	for _, chunk := range rewritten {
		ids = append(ids, chunk.id)
	}
	var err error
	switch {
	case l.startedOver:
		rewritten = []loadedChunk{{end: l.loaded.Len()}}
		err = l.store.Clear(ctx, batch)
	case len(ids) > 0 || after.floor > before.floor:
		err = l.store.Drop(ctx, batch, ids, after.floor)
	}
	if err != nil {
		return err
	}
	return l.write(ctx, batch, rewritten, after)
}

// chunksToRewrite returns the chunks that have an outdated fingerprint. It returns all
// of them if they must be divided at a new top, or if too many small ones have gathered.
func (l *ledger) chunksToRewrite(topRose bool) []loadedChunk {
	smallChunks := int64(len(l.chunks)) - l.loaded.Len()/l.limits.ChunkSize
	if topRose || l.added.Len() > 0 && smallChunks > l.limits.SmallChunks {
		return l.chunks
	}
	if l.outdated.Len() == 0 {
		return nil
	}
	var chunks []loadedChunk
	for _, chunk := range l.chunks {
		for number := chunk.start; number < chunk.end; number++ {
			if l.outdated.Has(number) {
				chunks = append(chunks, chunk)
				break
			}
		}
	}
	return chunks
}

// write stores the added fingerprints, and the valid ones of these chunks, unless they are below the floor.
func (l *ledger) write(ctx context.Context, batch int64, rewritten []loadedChunk, at boundaries) error {
	// A chunk is loaded and dropped by its highest rank. So the keys below the top, those from the top on and the NULL
	// keys go into separate chunks.
	empty := chunkWriter{store: l.store, batch: batch, size: l.limits.ChunkSize}
	belowTop, fromTop, nulls := empty, empty, empty
	write := func(fingerprint spill.Record) error {
		switch {
		case fingerprint.Ref < at.floor:
			return nil
		case fingerprint.Ref == nullRank:
			return nulls.add(ctx, fingerprint)
		case fingerprint.Ref < at.top:
			return belowTop.add(ctx, fingerprint)
		default:
			return fromTop.add(ctx, fingerprint)
		}
	}
	for _, chunk := range rewritten {
		if err := l.eachValidIn(chunk, write); err != nil {
			return err
		}
	}
	if err := l.added.Each(write); err != nil {
		return err
	}
	return errors.Join(belowTop.flush(ctx), fromTop.flush(ctx), nulls.flush(ctx))
}

// eachValidIn calls visit with those of a chunk's fingerprints that are not outdated, until it fails.
func (l *ledger) eachValidIn(chunk loadedChunk, visit func(spill.Record) error) error {
	records := l.loaded.Read(chunk.start, chunk.end)
	for number := chunk.start; ; number++ {
		fingerprint, ok := records.Next()
		if !ok {
			return records.Err()
		}
		if l.outdated.Has(number) {
			continue
		}
		if err := visit(fingerprint); err != nil {
			return err
		}
	}
}
