package binlog

import (
	"fmt"
	"strings"
	"time"

	"github.com/rowmill/rowmill/drivers/mysql/codec"
)

// step is an event that may change a followed table: rows, or else a statement.
type step struct {
	// ordinal counts the steps of its transaction.
	ordinal int
	table   *tableMap
	rows    event
	effects []effect
}

// ending is how a transaction's events end.
type ending byte

const (
	unfinished ending = iota
	committed
	// prepared waits for a later transaction of the same xid, which ends as one of the next two.
	prepared
	commitsPrepared
	abortsPrepared
)

// outline is what a transaction's events say of it, apart from its steps.
type outline struct {
	start Coordinates
	// time is zero unless the log has it to the microsecond.
	time   time.Time
	ending ending
	xid    string
	// steps counts them.
	steps int
	// undone lists the stretches of steps that were rolled back, in order.
	undone []stretch
}

// stretch is the steps from one ordinal up to, and without, another.
type stretch struct{ from, to int }

// scanner groups the events of a stream into transactions.
type scanner struct {
	*stream
	*tables
	payload  payload
	inflater inflater

	// outline is that of the transaction under way, or of the one that has just ended.
	outline
	// inside says that a transaction is under way, and begun that it goes on until a COMMIT or the like.
	inside, begun bool
	savepoints    map[string]int
	// clock is the time of the last event.
	clock time.Time
}

// ready reports whether scan would not wait.
func (s *scanner) ready() bool { return s.payload.events != nil || s.dump.Ready() }

// scan reads one event. It returns a step, which is valid until the next call, if that has a table or effects.
// It also reports whether a transaction has ended. An event between transactions counts as one of its own.
func (s *scanner) scan() (_ step, ended bool, err error) {
	var e event
	if s.payload.events != nil {
		e, err = s.nextInPayload()
	} else {
		e, err = s.next()
	}
	if e == nil || err != nil {
		return step{}, false, err
	}
	s.clock = e.time()
	if !s.inside || startsAnew(e.kind()) {
		s.begin(e)
	}
	found, err := s.interpret(e)
	if err != nil {
		return step{}, false, fmt.Errorf("at %s: %w", s.at, err)
	}
	if found.table != nil || found.effects != nil {
		found.ordinal = s.steps
		s.steps++
	}
	s.inside = s.ending == unfinished
	if !s.inside && s.payload.events != nil {
		// The payload ends with its transaction, which counts only once the checksum has been seen.
		if e, err = s.nextInPayload(); e != nil {
			err = errMalformed
		}
	}
	return found, !s.inside, err
}

func (s *scanner) nextInPayload() (event, error) {
	e, err := s.payload.next()
	switch {
	case s.remainder != nil && s.remainder.err != nil:
		return nil, s.remainder.err
	case e == nil && err == nil:
		return nil, s.endLong()
	}
	return e, err
}

// nextOutline passes over a transaction.
func (s *scanner) nextOutline() (_ outline, err error) {
	for ended := false; !ended && err == nil; {
		_, ended, err = s.scan()
	}
	return s.outline, err
}

// startsAnew reports whether an event of this kind never stands inside a transaction. One that a crash has cut short is thus dropped.
func startsAnew(kind byte) bool {
	return kind == eventFormat || kind == eventMariaGTID || kind == eventGTID || kind == eventAnonymousGTID || kind == eventTaggedGTID
}

func (s *scanner) begin(first event) {
	s.outline = outline{start: Coordinates{s.at.File, s.at.Offset - uint64(first.size())}}
	s.begun = false
	if len(s.savepoints) > 0 {
		s.savepoints = nil
	}
	s.forgetMaps()
}

// endUnlessBegun is for an event that is a whole transaction, unless it is part of one.
func (s *scanner) endUnlessBegun() {
	if !s.begun {
		s.ending = committed
	}
}

func anyTable(reason string) step { return step{effects: []effect{{reason: reason}}} }

func (s *scanner) interpret(e event) (step, error) {
	switch e.kind() {
	case eventTableMap:
		return step{}, s.addMap(e.body())
	case eventWrite, eventUpdate, eventDelete, eventPartialUpdate, eventWriteV1, eventUpdateV1, eventDeleteV1, eventZipWriteV1, eventZipUpdateV1, eventZipDeleteV1:
		return s.rows(e)
	case eventXID:
		s.ending = committed
	case eventQuery, eventZipQuery:
		q, err := s.parseQuery(e)
		if err != nil {
			return step{}, err
		}
		return s.statement(q), nil
	case eventMariaGTID:
		const beforeFlags, standalone = 12, 1
		f := codec.Fields{Rest: e.body()}
		f.Take(beforeFlags)
		s.begun = f.Number(1)&standalone == 0
	case eventGTID, eventAnonymousGTID:
		s.time = commitTime(e)
	case eventPayload:
		return step{}, s.payload.open(e, s.remainder)
	case eventXAPrepare:
		s.ending = prepared
		if isOnePhase := len(e.body()) > 0 && e.body()[0] != 0; isOnePhase {
			s.ending = committed
		}
	case eventExecuteLoad:
		s.endUnlessBegun()
		return step{effects: []effect{unloggedWrite}}, nil
	case eventIncident:
		s.endUnlessBegun()
		return anyTable("the server noted that changes are missing from its binary log"), nil
	case eventFormat:
		s.ending = committed
		// Some settings keep the log and the tables in step through a crash, but nothing tells whether they were in force then.
		if s.crashed {
			return anyTable("the server crashed, and its tables or its binary log may have lost their last changes"), nil
		}
	case eventPreviousGTIDs, eventGTIDList, eventCheckpoint:
		s.endUnlessBegun()
	case eventTaggedGTID, eventIntVar, eventRand, eventUserVar, eventBeginLoad, eventAppendBlock, eventDeleteFile,
		eventRowsQuery, eventAnnotate, eventContext, eventViewChange, eventIgnorable:
	default:
		if !s.inside {
			s.ending = committed
		}
		if e.flags()&flagIgnorable == 0 {
			return anyTable(fmt.Sprintf("the binary log has an event of the unknown type %d", e.kind())), nil
		}
	}
	return step{}, nil
}

// commitTime reads MySQL's time of the commit, on the server where it was first made.
func commitTime(gtid event) time.Time {
	const beforeTimes, timeSize, originalFollows = 42, 7, 1 << 55
	f := codec.Fields{Rest: gtid.body()}
	f.Take(beforeTimes)
	micros := f.Number(timeSize)
	if micros&originalFollows != 0 {
		micros = f.Number(timeSize)
	}
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(micros))
}

func (s *scanner) rows(e event) (step, error) {
	// A statement may end with an event of this id, which has no rows.
	const noTable, noTableInMariaDB = 1<<48 - 1, 1<<24 - 1
	id := littleEndian(e.body()[:min(tableIDSize, len(e.body()))])
	switch table := s.maps[id]; {
	case table == nil && id != noTable && id != noTableInMariaDB:
		return anyTable("the binary log has rows of a table that it does not name"), nil
	case table != nil && table.interest != nil:
		return step{table: table, rows: e}, nil
	}
	return step{}, nil
}

// statement relies on the server writing those that control a transaction in one spelling, whatever it was sent.
func (s *scanner) statement(q query) step {
	switch {
	case q.sql == "BEGIN", strings.HasPrefix(q.sql, "XA START "):
		s.begun = true
	case q.sql == "COMMIT":
		s.ending = committed
	case q.sql == "ROLLBACK":
		s.undo(0)
		s.ending = committed
	case strings.HasPrefix(q.sql, "SAVEPOINT ") && !isASCII(q.sql):
		// The server ignores accents in these names, so this one may have replaced any other.
		s.savepoints = nil
	case strings.HasPrefix(q.sql, "SAVEPOINT "):
		if s.savepoints == nil {
			s.savepoints = map[string]int{}
		}
		s.savepoints[savepointName(q, "SAVEPOINT ")] = s.steps
	case strings.HasPrefix(q.sql, "ROLLBACK TO "):
		from, known := s.savepoints[savepointName(q, "ROLLBACK TO ")]
		s.undo(from)
		if !known {
			return anyTable("a transaction was rolled back to a savepoint that could not be found in the log")
		}
	case strings.HasPrefix(q.sql, "XA END "):
		s.xid = strings.TrimPrefix(q.sql, "XA END ")
	case strings.HasPrefix(q.sql, "XA COMMIT "):
		s.xid, s.ending = strings.TrimPrefix(q.sql, "XA COMMIT "), commitsPrepared
	case strings.HasPrefix(q.sql, "XA ROLLBACK "):
		s.xid, s.ending = strings.TrimPrefix(q.sql, "XA ROLLBACK "), abortsPrepared
	default:
		s.endUnlessBegun()
		return step{effects: q.effects()}
	}
	return step{}
}

func savepointName(q query, verb string) string {
	name := tokens{strings.TrimPrefix(q.sql, verb)}
	return strings.ToLower(name.identifier())
}

// undo notes that the steps from an ordinal on were rolled back.
func (o *outline) undo(from int) {
	for len(o.undone) > 0 && o.undone[len(o.undone)-1].from >= from {
		o.undone = o.undone[:len(o.undone)-1]
	}
	if from < o.steps {
		o.undone = append(o.undone, stretch{from, o.steps})
	}
}
