package manifest

import "github.com/jackc/pgx/v5"

// Restored is the file whose rows a table has again, since the batch was reverted that read another in its place. It is stored as JSON.
type Restored struct {
	Name string `json:"name"`
	Content
}

// QueueRevert notes in the entries of a batch which files they had taken the place of: those of the same name, unless they were renamed.
func QueueRevert(statements *pgx.Batch, dataset string, batch int64) {
	for _, succeeds := range []string{"f.name = earlier.name", "f.modified = earlier.modified and f.digest = earlier.digest"} {
		statements.Queue(`update rowmill.file f set restored = coalesce(earlier.restored,
				jsonb_build_object('name', earlier.name, 'size', earlier.size, 'digest', earlier.digest, 'since', earlier.since))
			from rowmill.file earlier
			where earlier.dataset = $1 and earlier.dropped_by = $2 and f.dataset = $1 and f.loaded_by = $2 and f.dropped_by is null and `+succeeds, dataset, batch)
	}
}

// QueueReplay takes back what QueueRevert has noted. Where a later batch is still reverted, the replayed file is now the one whose rows are back.
func QueueReplay(statements *pgx.Batch, dataset string, batch int64) {
	statements.Queue(`update rowmill.file set restored = null where dataset = $1 and loaded_by = $2 and restored is not null`, dataset, batch)
	statements.Queue(`update rowmill.file f
		set restored = jsonb_build_object('name', replayed.name, 'size', replayed.size, 'digest', replayed.digest, 'since', replayed.since)
		from rowmill.file replayed
		where replayed.dataset = $1 and replayed.loaded_by = $2
			and f.dataset = $1 and f.loaded_by > $2 and f.dropped_by is null and f.restored->>'name' = replayed.name`, dataset, batch)
}
