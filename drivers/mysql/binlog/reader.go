package binlog

import (
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
)

// Config is what a Reader needs.
type Config struct {
	Server Server
	Tables []drivers.LogTable
	// Dial starts the stream that waits for more at the log's end. DialAgain starts one beside it, which does not.
	Dial, DialAgain Dial
	// Charset is called only by NewReader.
	Charset   func(name string) (Charset, error)
	Sightings *Sightings
	// Redefined is told of each table whose definition a statement may have changed. A part of the name that is not known is empty.
	Redefined func(Name)
	// Sight adds a table as it is now to the Sightings, if it can be looked up.
	Sight func(Name) error
	// Now is the server's clock, and End is the furthest that its log is known to go.
	Now func() time.Time
	End func() drivers.LogPosition
	// Pass is told of a position that has been read up to. It returns a time at which the log had not yet grown past that, or the zero time.
	Pass func(drivers.LogPosition) time.Time
}

// Reader reads the changes of some tables.
type Reader struct {
	config  Config
	tables  *tables
	scanner *scanner
	rows    rowReader
	kept    kept
	// prepared has the XA transactions that this Reader saw being prepared.
	prepared map[string]preparedTransaction
	// altered are the claims that a statement may have made untrue.
	altered []*claim

	// delivering says that the scanner has stopped at the end of a transaction, whose steps replay yields.
	delivering bool
	replay     replay
	commit     drivers.Commit
	// bookmark is that of the last commit that was delivered.
	bookmark Bookmark
	// failure is returned once the commits before it have been.
	failure error
}

// NewReader connects. It returns a LostError if the log cannot be read from the bookmark.
func NewReader(config Config, from Bookmark) (*Reader, error) {
	t, err := newTables(config)
	if err != nil {
		return nil, err
	}
	s, err := resume(config.Dial, from)
	if err != nil {
		return nil, err
	}
	r := &Reader{config: config, tables: t, scanner: &scanner{stream: s, tables: t}, bookmark: from, prepared: map[string]preparedTransaction{}}
	r.rows = rowReader{isMariaDB: config.Server.IsMariaDB, sightings: config.Sightings}
	if r.bookmark.Prepared == nil {
		r.bookmark.Prepared = map[string]Coordinates{}
	}
	for c := range t.claims {
		if slices.Contains(from.Altered, c.key()) {
			r.alter(c, from.Position())
		}
	}
	return r, nil
}

// Next is that of a drivers.LogReader.
func (r *Reader) Next(chunk *drivers.LogChunk) error {
	for r.failure == nil && !chunk.Overfull() {
		if r.delivering {
			r.failure = r.deliver(chunk)
		} else if len(chunk.Commits) > 0 && (chunk.Full() || !r.hasMore()) {
			break
		} else {
			r.failure = r.scan()
		}
	}
	if len(chunk.Commits) == 0 {
		return r.failure
	}
	r.altered = slices.DeleteFunc(r.altered, func(c *claim) bool { return r.config.Sightings.confirm(c, r.bookmark.Position()) })
	r.bookmark.Altered = nil
	for _, c := range r.altered {
		r.bookmark.Altered = append(r.bookmark.Altered, c.key())
	}
	r.pass(r.bookmark.Position())
	chunk.Checkpoint = r.bookmark.Checkpoint()
	if last := chunk.Commits[len(chunk.Commits)-1]; last.Position < r.config.End() {
		chunk.Behind = max(r.config.Now().Sub(last.Time), 0)
	}
	return nil
}

// hasMore reports whether an event has arrived, or is known to be on its way.
func (r *Reader) hasMore() bool { return r.scanner.ready() || r.scanner.at.Position() < r.config.End() }

// scan reads one event, and starts to deliver a transaction that ends with it.
func (r *Reader) scan() error {
	s := r.scanner
	found, ended, err := s.scan()
	if err != nil {
		return err
	}
	isStep := found.table != nil || found.effects != nil
	if s.steps == 0 || isStep && found.ordinal == 0 {
		r.kept.reset()
	}
	if isStep {
		r.kept.add(found)
	}
	if !ended {
		return nil
	}
	r.delivering = true
	r.commit = drivers.Commit{Position: s.at.Position(), Time: s.time}
	if s.time.IsZero() {
		r.commit.Time = r.plausible(s.clock)
	}
	switch s.ending {
	case committed:
		r.replay, err = r.replayOf(s.outline, r.kept)
	case commitsPrepared:
		r.replay, err = r.replayOfPrepared(s.xid)
	}
	return err
}

// pass notes how late the commits are that come after a position.
func (r *Reader) pass(position drivers.LogPosition) {
	r.bookmark.NotBefore = max(r.bookmark.NotBefore, r.config.Pass(position).Unix())
}

// plausible bounds the time of the commit's event, which a session can set as it likes, by when the log was last seen without it and by now.
func (r *Reader) plausible(t time.Time) time.Time {
	r.pass(r.commit.Position - 1)
	if t.Unix() < r.bookmark.NotBefore {
		t = time.Unix(r.bookmark.NotBefore, 0)
	}
	if now := r.config.Now(); t.After(now) {
		return now
	}
	return t
}

// deliver adds the transaction's next step to the chunk, or else its commit.
func (r *Reader) deliver(chunk *drivers.LogChunk) error {
	if r.replay.left == 0 {
		r.finish(chunk)
		return nil
	}
	s, undone, err := r.replay.next()
	if err != nil {
		return err
	}
	out := output{chunk, r.commit.Position}
	if s.table != nil && !undone {
		r.rows.add(out, s.table, s.rows)
	}
	for _, e := range s.effects {
		// A change of definition is never rolled back.
		if undone && e == unloggedWrite {
			continue
		}
		r.apply(out, e)
		if err := r.recheck(e); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) finish(chunk *drivers.LogChunk) {
	s := r.scanner
	r.replay.close()
	r.delivering = false
	switch s.ending {
	case prepared:
		r.bookmark.Prepared[s.xid] = s.start
		r.prepared[s.xid] = preparedTransaction{s.outline, r.kept}
		r.kept = kept{}
	case commitsPrepared, abortsPrepared:
		delete(r.bookmark.Prepared, s.xid)
		delete(r.prepared, s.xid)
	}
	r.bookmark.Coordinates, r.bookmark.Origin, r.bookmark.Last = s.at, s.origin, s.last
	chunk.Commit(r.commit)
}

// apply adds what a statement did to the tables that it names, and to those that it can cascade to.
func (r *Reader) apply(out output, e effect) {
	if e.alters && e.garbled {
		r.config.Redefined(Name{})
	} else if e.alters {
		r.config.Redefined(r.tables.server.Name(e.name.Schema, e.name.Table))
	}
	for _, interest := range r.tables.affected(e) {
		for _, target := range interest.targets {
			if e.truncates {
				out.Add(drivers.Change{Table: target.index, Kind: drivers.Truncate})
			} else if e.reason != "" {
				out.gap(target, e.reason)
			} else if e.rebuilds && target.StoresSessionValues {
				out.gap(target, "the table may have been rebuilt, and has a generated column that depends on the session")
			}
			if e.alters {
				r.alter(&target.claim, out.position)
			}
		}
		for _, watch := range interest.watches {
			if e.relinks {
				out.gap(watch.child, "the foreign keys changed that lead to "+watch.Name.String())
			}
			if e.moves {
				r.alter(&watch.claim, out.position)
			}
		}
	}
}

// recheck has the tables looked up that a statement may have altered. If their columns prove the same, the rows that are written from then on are read as before.
func (r *Reader) recheck(e effect) error {
	if !e.alters {
		return nil
	}
	for _, interest := range r.tables.affected(e) {
		if len(interest.targets) == 0 {
			continue
		}
		if err := r.config.Sight(interest.targets[0].Name); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) alter(c *claim, at drivers.LogPosition) {
	if !slices.Contains(r.altered, c) {
		r.altered = append(r.altered, c)
	}
	c.altered, c.trueFrom = at, 0
}

// Close disconnects.
func (r *Reader) Close() error {
	r.replay.close()
	return r.scanner.dump.Close()
}
