package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// changeLog is the write-ahead log, as the built-in plugin pgoutput decodes it. It needs a replication slot and a publication.
type changeLog struct {
	*server
	source sqlsource.Reader
	// publication is an administrator's, which is never changed here. If it is empty, there is one with the slot's name.
	publication string
	// unbounded lets a slot be made that can keep any amount of log.
	unbounded bool
}

// openLog is a changeLog that has its slot and publication.
type openLog struct {
	*changeLog
	slot    string
	control control
	// origin is the Detail of its checkpoints.
	origin string
	// publicationNames is pgoutput's option of that name, in the log's encoding.
	publicationNames string
	// nextID is a recent transaction ID with its epoch, which the log leaves out.
	nextID atomic.Uint64
}

func (l *changeLog) publicationOf(name string) publication {
	return publication{name: cmp.Or(l.publication, name), isOwn: l.publication == ""}
}

func (l *changeLog) Check(ctx context.Context, name string, tables []drivers.Query) (faults []error, err error) {
	err = l.withControl(ctx, func(c control) error {
		facts, err := c.serverFacts(ctx, name, l.publicationOf(name))
		if err != nil {
			return err
		}
		faults = facts.faults((facts.Slot == nil || facts.Slot.IsLost) && !l.unbounded)
		if facts.Version < oldestLogVersion {
			return nil
		}
		found, err := l.lookUp(ctx, c, l.publicationOf(name), tables)
		if fault := missingGrants(facts.Role, found); fault != nil {
			faults = append(faults, fault)
		}
		faults = append(faults, l.publicationOf(name).faults(facts, found)...)
		return err
	})
	return faults, err
}

func (l *changeLog) OtherReader(ctx context.Context, name string, from drivers.Checkpoint) (sign string, err error) {
	err = l.withControl(ctx, func(c control) error {
		// A reader that has just hung up has its slot for a moment longer.
		_, err := poll(ctx, partingPatience, func() (bool, error) {
			facts, err := c.serverFacts(ctx, name, l.publicationOf(name))
			sign = ""
			switch slot := facts.Slot; {
			case slot == nil || slot.IsLost:
			case slot.Confirmed > from.Position:
				sign = "the replication slot " + name + " was read past this warehouse's place in the log"
				return true, err
			case slot.IsActive:
				sign = "another session is reading the replication slot " + name
			}
			return sign == "", err
		})
		return err
	})
	return sign, err
}

func (l *changeLog) Open(ctx context.Context, name string, from drivers.Checkpoint) (drivers.Log, drivers.LogStart, error) {
	c, err := l.connectControl(ctx)
	if err != nil {
		return nil, drivers.LogStart{}, l.source.Fault(ctx, err)
	}
	opened := &openLog{changeLog: l, slot: name, control: c}
	start, err := opened.prepare(ctx, from)
	if err != nil {
		_ = c.Close()
		return nil, start, l.slotFault(ctx, err)
	}
	return opened, start, nil
}

// prepare makes the publication and the slot, unless they are there and the slot has all that came after the checkpoint.
func (l *openLog) prepare(ctx context.Context, from drivers.Checkpoint) (drivers.LogStart, error) {
	c, pub := l.control, l.publicationOf(l.slot)
	facts, err := c.serverFacts(ctx, l.slot, pub)
	if err != nil {
		return drivers.LogStart{}, err
	}
	lost := facts.whyLost(from)
	isAnew := from.Position == 0 || lost != ""
	if faults := append(facts.faults(isAnew && !l.unbounded), pub.faults(facts, nil)...); faults != nil {
		return drivers.LogStart{}, errors.Join(faults...)
	}
	if facts.Publication == 0 {
		// A slot cannot be read from before its publication was made.
		if err := c.exec(ctx, pub.creation(facts.Version)); err != nil {
			return drivers.LogStart{}, err
		}
		if facts, err = c.serverFacts(ctx, l.slot, pub); err != nil {
			return drivers.LogStart{}, err
		}
	}
	if l.publicationNames, err = c.inLogEncoding(ctx, quote(pub.name)); err != nil {
		return drivers.LogStart{}, err
	}
	l.origin = facts.origin()
	l.nextID.Store(facts.NextID)
	if !isAnew {
		return drivers.LogStart{Checkpoint: from}, nil
	}
	if err := c.dropSlot(ctx, l.slot); err != nil {
		return drivers.LogStart{}, err
	}
	if pub.name != l.slot {
		// Nothing would keep up a publication that was made before the source named an administrator's.
		if err := c.dropPublication(ctx, l.slot); err != nil {
			return drivers.LogStart{}, err
		}
	}
	position, err := l.createSlot(ctx)
	return drivers.LogStart{Checkpoint: l.checkpoint(position), Lost: lost}, err
}

func (l *openLog) checkpoint(position drivers.LogPosition) drivers.Checkpoint {
	return drivers.Checkpoint{Position: position, Text: positionText(position), Detail: l.origin}
}

// startTimeSQL tells a server from any other, including its standbys.
const startTimeSQL = `select pg_catalog.to_json(extract(epoch from pg_catalog.pg_postmaster_start_time())::text)`

func (l *openLog) CheckAddress(ctx context.Context) error {
	opened, err := ask[string](ctx, l.control, startTimeSQL)
	if err != nil {
		return l.source.Fault(ctx, err)
	}
	c, err := l.connectControl(ctx)
	const tooManyConnections = "53300"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == tooManyConnections {
		return nil
	}
	if err != nil {
		return l.source.Fault(ctx, err)
	}
	defer c.Close()
	reached, err := ask[string](ctx, c, startTimeSQL)
	if err == nil && reached != opened {
		return drivers.ErrOtherServer
	}
	return l.source.Fault(ctx, err)
}

func (l *openLog) Close() error { return l.control.Close() }

func (l *changeLog) Remove(ctx context.Context, name string) error {
	return l.withControl(ctx, func(c control) error {
		if err := c.dropSlot(ctx, name); err != nil {
			return err
		}
		// An administrator's publication has another name, and stays.
		return c.dropPublication(ctx, name)
	})
}

func (c control) dropPublication(ctx context.Context, name string) error {
	return c.exec(ctx, "drop publication if exists "+quote(name))
}

func (l *changeLog) Removal(name string) string {
	return fmt.Sprintf("select pg_drop_replication_slot(%s); drop publication if exists %s;", literal(name), name)
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func oidText(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }
