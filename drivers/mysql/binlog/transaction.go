package binlog

import (
	"errors"
	"slices"
)

// maxKept is how many bytes of a transaction's steps are kept in memory.
const maxKept = 8 << 20

// stepSize is about what a step takes without its rows.
const stepSize = 128

// kept holds the steps of a transaction until it ends, unless there are too many.
type kept struct {
	steps []step
	// size is about how many bytes the steps take.
	size       int
	overflowed bool
}

func (k *kept) reset() {
	clear(k.steps)
	*k = kept{steps: k.steps[:0]}
}

func (k *kept) add(s step) {
	k.size += stepSize + len(s.rows)
	if k.overflowed || k.size > maxKept {
		*k = kept{overflowed: true}
		return
	}
	s.rows = slices.Clone(s.rows)
	k.steps = append(k.steps, s)
}

// replay yields the steps of a transaction that has ended, from memory or else from the server.
type replay struct {
	// left counts the steps to come.
	left   int
	undone []stretch
	steps  []step
	again  *scanner
}

var errChanged = errors.New("a transaction in the binary log was not the same when it was read again")

// next returns a step that is valid until the next call, and reports whether it was rolled back.
func (r *replay) next() (s step, undone bool, err error) {
	if r.again == nil {
		s, r.steps = r.steps[0], r.steps[1:]
	}
	for s.table == nil && s.effects == nil {
		var ended bool
		if s, ended, err = r.again.scan(); err != nil {
			return s, false, err
		}
		if ended && s.effects == nil {
			return s, false, errChanged
		}
	}
	r.left--
	for len(r.undone) > 0 && r.undone[0].to <= s.ordinal {
		r.undone = r.undone[1:]
	}
	return s, len(r.undone) > 0 && r.undone[0].from <= s.ordinal, nil
}

func (r *replay) close() {
	if r.again != nil {
		_ = r.again.dump.Close()
	}
	*r = replay{}
}

// replayOf starts on the steps of a transaction.
func (r *Reader) replayOf(o outline, k kept) (replay, error) {
	if !k.overflowed {
		return replay{left: o.steps, undone: o.undone, steps: k.steps}, nil
	}
	again, err := r.scanAgain(o.start)
	return replay{left: o.steps, undone: o.undone, again: again}, err
}

func (r *Reader) scanAgain(from Coordinates) (*scanner, error) {
	s, err := openStream(r.config.DialAgain, from)
	if err != nil {
		return nil, err
	}
	return &scanner{stream: s, tables: r.tables}, nil
}

// preparedTransaction is an XA transaction that waits for its outcome.
type preparedTransaction struct {
	outline
	kept
}

// replayOfPrepared starts on an XA transaction that has committed. It may have been prepared before this Reader began.
func (r *Reader) replayOfPrepared(xid string) (replay, error) {
	if waiting, ok := r.prepared[xid]; ok {
		return r.replayOf(waiting.outline, waiting.kept)
	}
	unknown := replay{left: 1, steps: []step{anyTable("an XA transaction committed that was prepared before the part of the log that can be read")}}
	start, ok := r.bookmark.Prepared[xid]
	if !ok {
		return unknown, nil
	}
	o, err := r.outlineAt(start)
	if lost := LostError(""); errors.As(err, &lost) || err == nil && o.xid != xid {
		return unknown, nil
	}
	if err != nil {
		return replay{}, err
	}
	return r.replayOf(o, kept{overflowed: true})
}

func (r *Reader) outlineAt(start Coordinates) (outline, error) {
	s, err := r.scanAgain(start)
	if err != nil {
		return outline{}, err
	}
	defer s.dump.Close()
	return s.nextOutline()
}
