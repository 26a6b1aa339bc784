package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/rowmill/rowmill/drivers"
)

const oldestLogVersion = 15

// serverFacts are what decides whether a server's log can be followed, and from where.
type serverFacts struct {
	Version              int
	WALLevel             string
	IsStandby, IsBounded bool
	// Slots and Senders are the limits, and SlotsTaken the slots that there are.
	Slots, SlotsTaken, Senders int
	// Role and Database are quoted.
	Role, Database          string
	MayReplicate, MayCreate bool
	// System, Timeline and DatabaseOID tell this database from a copy of it, and from a standby that has taken its place.
	System, Timeline string
	DatabaseOID      uint32
	End              drivers.LogPosition
	NextID           uint64
	// Publication is its OID, or 0 if there is none. Slot is nil if there is none.
	Publication uint32
	Slot        *slotFacts
}

type slotFacts struct {
	IsLost, IsActive bool
	Confirmed        drivers.LogPosition
}

// Amazon's servers give the right to replicate through a role.
const serverFactsSQL = `
select pg_catalog.json_build_object(
  'Version', pg_catalog.current_setting('server_version_num')::int / 10000,
  'WALLevel', pg_catalog.current_setting('wal_level'),
  'IsStandby', standby,
  'IsBounded', pg_catalog.current_setting('max_slot_wal_keep_size', true) <> '-1',
  'Slots', pg_catalog.current_setting('max_replication_slots')::int,
  'SlotsTaken', (select count(*) from pg_catalog.pg_replication_slots),
  'Senders', pg_catalog.current_setting('max_wal_senders')::int,
  'Role', pg_catalog.quote_ident(current_user),
  'Database', pg_catalog.quote_ident(pg_catalog.current_database()),
  'MayReplicate', exists (select from pg_catalog.pg_roles where rolname = current_user and (rolreplication or rolsuper)
                          or rolname = 'rds_replication' and pg_catalog.pg_has_role(oid, 'member')),
  'MayCreate', pg_catalog.has_database_privilege(pg_catalog.current_database(), 'create'),
  'System', (select system_identifier::text from pg_catalog.pg_control_system()),
  'Timeline', case when not standby then left(pg_catalog.pg_walfile_name(pg_catalog.pg_current_wal_lsn()), 8) end,
  'DatabaseOID', (select oid::bigint from pg_catalog.pg_database where datname = pg_catalog.current_database()),
  'End', case when not standby then pg_catalog.pg_current_wal_insert_lsn() - '0/0' end,
  'NextID', pg_catalog.txid_snapshot_xmax(pg_catalog.txid_current_snapshot()),
  'Publication', (select oid::bigint from pg_catalog.pg_publication where pubname = $2),
  'Slot', (select pg_catalog.json_build_object(
             'IsLost', restart_lsn is null or pg_catalog.to_jsonb(s) ->> 'wal_status' = 'lost'
                       or pg_catalog.to_jsonb(s) ->> 'invalidation_reason' is not null
                       or plugin is distinct from 'pgoutput' or database is distinct from pg_catalog.current_database(),
             'IsActive', active, 'Confirmed', confirmed_flush_lsn - '0/0')
           from pg_catalog.pg_replication_slots s where slot_name = $1))
from pg_catalog.pg_is_in_recovery() standby`

func (c control) serverFacts(ctx context.Context, slot string, pub publication) (serverFacts, error) {
	return ask[serverFacts](ctx, c, serverFactsSQL, slot, pub.name)
}

// faults lists what the server or the role lacks. needsBound says that a slot is to be made, and must not be able to keep any amount of log.
func (f serverFacts) faults(needsBound bool) (faults []error) {
	add := func(format string, args ...any) { faults = append(faults, fmt.Errorf(format, args...)) }
	switch {
	case f.Version < oldestLogVersion:
		return []error{fmt.Errorf("follow needs Postgres %d or later, and this is %d", oldestLogVersion, f.Version)}
	case f.IsStandby:
		return []error{errors.New("follow needs a primary, and this server is a standby; point the source's url at its primary")}
	}
	if f.WALLevel != "logical" {
		add("wal_level is %q, and follow needs \"logical\"; have an administrator run this and restart the server:\n  alter system set wal_level = logical;", f.WALLevel)
	}
	if f.Senders == 0 {
		add("max_wal_senders is 0; have an administrator run this and restart the server:\n  alter system set max_wal_senders = 10;")
	}
	if f.Slot == nil && f.SlotsTaken >= f.Slots {
		add("all %d replication slots are taken; have an administrator run this and restart the server:\n  alter system set max_replication_slots = %d;", f.Slots, f.Slots+10)
	}
	if needsBound && !f.IsBounded {
		add("max_slot_wal_keep_size is not set, so a replication slot could fill the source's disk while rowmill is down. " +
			"Set unbounded_log = true on the source to accept that, or have an administrator run this, with a size that the disk can spare:\n" +
			"  alter system set max_slot_wal_keep_size = '10GB';\n  select pg_reload_conf();")
	}
	if !f.MayReplicate {
		add("the role may not read the log; have an administrator run:\n  alter role %s replication;", f.Role)
	}
	return faults
}

// origin names the log. The publication counts, since a slot cannot be read past one that was dropped.
func (f serverFacts) origin() string {
	return fmt.Sprintf("%s/%d/%s %d", f.System, f.DatabaseOID, f.Timeline, f.Publication)
}

// whyLost says why the log cannot be read from a checkpoint. It is empty if it can, or if there is none.
func (f serverFacts) whyLost(from drivers.Checkpoint) string {
	server, _, _ := strings.Cut(f.origin(), " ")
	switch {
	case from.Position == 0:
		return ""
	case !strings.HasPrefix(from.Detail, server+" "):
		return "the source is another server or database than before, as after a failover or a restore"
	case from.Detail != f.origin():
		return "the publication was dropped or replaced"
	case f.Slot == nil:
		return "the replication slot was dropped"
	case f.Slot.IsLost:
		return "the replication slot lost its log, as it does past max_slot_wal_keep_size"
	case f.Slot.Confirmed > from.Position:
		return "the replication slot is ahead of the warehouse: it was made anew or read by another, or the warehouse was restored"
	case f.End < from.Position:
		return "the source's log ends before the warehouse's place in it, as after a restore"
	default:
		return ""
	}
}
