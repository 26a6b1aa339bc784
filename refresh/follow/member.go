package follow

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/plan"
	"github.com/rowmill/rowmill/refresh/privacy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
)

// member is a dataset whose changes can be read from the log. It is never changed once made.
type member struct {
	*spec.Dataset
	plan  plan.Plan
	table drivers.LogTable
	masks privacy.Masks
	// columns are the table's once they are masked.
	columns []drivers.Column
	// keyOrder has the positions of the primary key's columns among the columns, in the key's order. key has the same
	// positions in ascending order.
	keyOrder, key []int
	// trustsKey says that the source keeps that primary key unique after every single change, which a deferrable
	// constraint does not.
	trustsKey bool
}

func policyOf(d *spec.Dataset, state ledger.State) privacy.Policy {
	return privacy.Policy{Dataset: d, Known: state.Columns, Record: state.Privacy}
}

// QueryOf returns the query that tells a driver which table a followed dataset reads, and which of its columns are
// hidden.
func QueryOf(d *spec.Dataset) drivers.Query {
	return privacy.Policy{Dataset: d}.Restrict(drivers.Query{Selection: d.Selection})
}

// newMember returns the member for a dataset and its table in the log. It fails if the log does not identify rows by
// the dataset's primary key, or if a masked column may have been renamed.
func newMember(d *spec.Dataset, table drivers.LogTable, state ledger.State) (*member, error) {
	p, err := plan.For(d, spec.KindRefresh)
	if err != nil {
		return nil, err
	}
	policy := policyOf(d, state)
	// Partial is set because a skipped column that the login may not read can be missing from the table's columns.
	shape := drivers.Shape{Columns: table.Columns, PrimaryKey: table.PrimaryKey, Partial: true}
	if err := policy.Check(shape); err != nil {
		return nil, err
	}
	if shape, err = policy.Shape(shape); err != nil {
		return nil, err
	}
	m := &member{Dataset: d, plan: p, table: table, masks: policy.MasksOf(table.Columns), columns: shape.Columns}
	key := rows.Names(d.Identity(shape))
	if m.keyOrder, err = rows.Positions(m.columns, key); err != nil {
		return nil, err
	}
	m.key = slices.Sorted(slices.Values(m.keyOrder))
	m.trustsKey = len(key) == 0 || len(table.PrimaryKey) > 0 && !table.DefersKey && hasAll(key, table.PrimaryKey)

	switch {
	case table.Identity == nil || len(key) > 0 && hasAll(table.Identity, key):
		return m, nil
	case len(key) == 0:
		return nil, fmt.Errorf("the log names a row of %s only by %s, and the dataset has no primary key; set primary_key to that, or run:\n  %s",
			d.Table, strings.Join(table.Identity, ", "), table.Widening)
	default:
		return nil, fmt.Errorf("the log names a row of %s only by %s, and the dataset's primary key is %s; set primary_key to the former, or run:\n  %s",
			d.Table, strings.Join(table.Identity, ", "), strings.Join(key, ", "), table.Widening)
	}
}

// isExactCopy reports whether the table holds only the source's present rows, so that a later change of a row leaves no
// trace of an earlier one.
func (m *member) isExactCopy() bool {
	return m.plan.FollowsDeletes && m.Deletes != spec.DeleteMark && !m.plan.Traits.KeepsVersions
}

func hasAll(names, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(names, name) })
}

// shapeDigest hashes the settings of a dataset that decide how a logged row is written. If they change, the table falls
// out of step.
func shapeDigest(d *spec.Dataset) string {
	// A map of plain structs cannot fail to encode.
	overrides, _ := json.Marshal(d.Columns)
	return digest(fmt.Sprintf("%q %q %q %q %q %q %q %s %t %q %q",
		d.Source, d.Table, d.PrimaryKey, d.Strategy, d.Into.SQL(), d.Constants, d.Deletes, overrides, d.SnakeCase, d.OnlyColumns, privacy.KeyID(d.MaskKey)))
}

// upkeepDigest hashes the settings that only a comparison applies, such as indexes and grants.
func upkeepDigest(d *spec.Dataset) string {
	return digest(fmt.Sprintf("%q %q %q %q", d.Indexes, d.Grant, d.OnBadValue, d.OnNewColumn))
}

// Members are the datasets that share a log. They are made once for a config, and not for each of their jobs.
type Members struct {
	Datasets []*spec.Dataset
	// membersDigest changes with the datasets, and with either digest of any of them.
	membersDigest string
}

// MembersOf returns the Members for datasets, which must not be changed afterwards.
func MembersOf(datasets []*spec.Dataset) Members {
	members := make([]string, len(datasets))
	for i, d := range datasets {
		members[i] = d.Name + " " + shapeDigest(d) + upkeepDigest(d)
	}
	slices.Sort(members)
	return Members{datasets, digest(strings.Join(members, "\n"))}
}

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }
