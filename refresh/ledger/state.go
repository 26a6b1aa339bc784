// Package ledger is the engine's bookkeeping in the schema rowmill.
//
//   - A dataset's [Lock] is the advisory lock that its writer holds.
//   - Its [State] is what one batch leaves for the next, such as the cursor. It is stored in rowmill.dataset_state.
//   - Each batch has a row in rowmill.batch.
//
// For example, a refresh calls TryLock, Record and LoadState. It then calls QueueState and QueueEnding in the
// transaction that writes its rows, or Fail if that transaction does not commit.
//
// A function whose name begins with Queue only adds statements to a pgx.Batch, which the caller sends. The others run
// in whatever transaction their connection is in.
package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/feed"
	"github.com/rowmill/rowmill/refresh/lineage"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/spec"
)

// State is what a dataset remembers from one batch to the next: how far it has read, and the definition and the table
// that it had then. Package resume compares those with the present ones. It is stored as JSON.
type State struct {
	Source      string          `json:"source"`
	SourceTable string          `json:"source_table,omitempty"`
	Strategy    spec.Strategy   `json:"strategy"`
	Mode        spec.Mode       `json:"mode,omitempty"`
	Key         string          `json:"key,omitempty"`
	Constants   []spec.Constant `json:"constants,omitempty"`
	// Follows says that the table was last loaded at a known position in its source's log.
	Follows bool `json:"follows,omitempty"`

	// TableID is 0 until the table exists.
	TableID int64  `json:"table_id"`
	Target  string `json:"target"`
	// Storage identifies the table's files, which TRUNCATE replaces, and Filled says that rowmill left rows in the
	// table. Together they distinguish a table that someone truncated from one that rowmill left empty.
	Storage int64 `json:"storage"`
	Filled  bool  `json:"filled,omitempty"`

	// Columns and PrimaryKey are the source's, as last read.
	Columns    []drivers.Column `json:"columns,omitempty"`
	PrimaryKey []string         `json:"primary_key,omitempty"`

	// Lineage is what became of those columns in the table.
	Lineage lineage.Columns `json:"lineage,omitzero"`
	// Incomplete, if set, is a message that says what the table lacks and which command a user must run to load it.
	Incomplete string `json:"incomplete,omitempty"`
	// Rejects are the rows that the table lacks, or has in an old version, because on_bad_value rejected them.
	Rejects StandingRejects `json:"rejects,omitzero"`
	// Unsettled are the files that the last batch left unread because they were still changing.
	Unsettled UnsettledFiles `json:"unsettled,omitzero"`
	// Privacy says which columns the warehouse has in the clear, and which masked.
	Privacy privacy.Record `json:"privacy,omitzero"`
	// Reshaped says that the columns or their masks have changed since the rows with unsettled keys were last read.
	// Those rows may then all look changed when they are rechecked.
	Reshaped bool `json:"reshaped,omitempty"`
	// Granted are the roles that the config's grant has given access to the table.
	Granted []string `json:"granted,omitempty"`

	// TriesRows says that the warehouse has refused a row of this dataset before. Later batches then test their rows
	// before writing them, so that a refused row can be named or rejected.
	TriesRows bool `json:"tries_rows,omitempty"`
	// Sends says that rows or notifications of the dataset may be waiting to be sent.
	Sends bool `json:"sends,omitempty"`

	// Doubt, if set, is why an upgrade of rowmill cannot vouch for the table's rows. The dataset stays stopped until a
	// user settles the doubt.
	Doubt string `json:"doubt,omitempty"`

	Position feed.Position `json:"position"`
	Skipped  feed.Skipped  `json:"skipped,omitzero"`
	// Undecided is how many missing rows the last delete check did not load, because Skipped cannot tell whether they
	// were left out on purpose.
	Undecided int64 `json:"undecided,omitempty"`
	// Reverted are the source's rows that the last comparisons did not load, because their batch was reverted.
	Reverted KeptOut `json:"reverted,omitzero"`
}

// KeptOut counts rows of the source that the table lacks, or has in another version.
type KeptOut struct {
	Missing int64 `json:"missing,omitempty"`
	Changed int64 `json:"changed,omitempty"`
	// Files counts the files whose rows were left out unread.
	Files int `json:"files,omitempty"`
}

// Begun reports whether the dataset has rows in its table or a cursor.
func (s State) Begun() bool { return s.Filled || s.Position.HasCursor() }

// WithTableOf returns s with the fields of other that describe the table and its surroundings, such as its columns and
// grants. Going back to an earlier position, as a revert does, must not undo those.
func (s State) WithTableOf(other State) State {
	s.Sends, s.Granted, s.Lineage, s.Incomplete, s.Privacy = other.Sends, other.Granted, other.Lineage, other.Incomplete, other.Privacy
	return s
}

// Defined returns s updated to the definition d, with any doubt cleared. A mode that has no cursor also drops the
// stored one.
func (s State) Defined(d *spec.Dataset, mode spec.Mode) State {
	s.Source, s.SourceTable, s.Strategy, s.Mode = d.Source, d.Table, d.Strategy, mode
	s.Key, s.Constants, s.Target, s.Doubt = d.Key, d.Constants, d.Into.String(), ""
	s.Follows = d.Follow
	if mode == spec.ModeNone {
		s.Position, s.Skipped, s.Undecided, s.Reverted = feed.Position{Versions: s.Position.Versions}, feed.Skipped{}, 0, KeptOut{}
	}
	return s
}

// LoadState returns a dataset's state, or the zero State if it has none.
func LoadState(ctx context.Context, conn *pgx.Conn, dataset string) (State, error) {
	var state State
	err := conn.QueryRow(ctx, `select state from rowmill.dataset_state where dataset = $1`, dataset).Scan(&state)
	if errors.Is(err, pgx.ErrNoRows) {
		return State{}, nil
	}
	return state, err
}

// QueueState stores a dataset's next state, unless that is the same as the stored one.
func QueueState(statements *pgx.Batch, dataset string, stored, next State) error {
	before, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	after, err := json.Marshal(next)
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	statements.Queue(`insert into rowmill.dataset_state (dataset, table_id, cursor, state) values ($1, $2, $3, $4)
		on conflict (dataset) do update set table_id = $2, cursor = $3, state = $4`, dataset, next.TableID, next.Position.Text(), after)
	return nil
}

// HasState reports, for each of these datasets, whether it has a state.
func HasState(ctx context.Context, conn *pgx.Conn, datasets ...string) (has []bool, err error) {
	err = conn.QueryRow(ctx, `select array(select exists (select from rowmill.dataset_state where dataset = name)
		from unnest($1::text[]) name)`, datasets).Scan(&has)
	return has, err
}

// Rename moves a dataset's state and history to another name.
func Rename(ctx context.Context, conn *pgx.Conn, from, to string) error {
	_, err := conn.Exec(ctx, `with state as (update rowmill.dataset_state set dataset = $2 where dataset = $1),
		seen as (update rowmill.seen set dataset = $2 where dataset = $1),
		parents as (update rowmill.parent set dataset = $2 where dataset = $1),
		files as (update rowmill.file set dataset = $2 where dataset = $1),
		changes as (update rowmill.schema_change set dataset = $2 where dataset = $1),
		notifications as (update rowmill.notification set name = $2 where name = $1)
		update rowmill.batch set dataset = $2 where dataset = $1`, from, to)
	return err
}

// Forget deletes a dataset's state and history, with all that is kept for its batches.
func Forget(ctx context.Context, conn *pgx.Conn, dataset string) error {
	_, err := conn.Exec(ctx, `with state as (delete from rowmill.dataset_state where dataset = $1),
		seen as (delete from rowmill.seen where dataset = $1),
		parents as (delete from rowmill.parent where dataset = $1),
		files as (delete from rowmill.file where dataset = $1),
		followed as (delete from rowmill.followed where dataset = $1),
		changes as (delete from rowmill.schema_change where dataset = $1),
		notifications as (delete from rowmill.notification where name = $1)
		delete from rowmill.batch where dataset = $1`, dataset)
	return err
}
