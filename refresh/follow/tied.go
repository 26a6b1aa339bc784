package follow

import (
	"context"

	"github.com/rowmill/rowmill/drivers"
)

const tiedSQL = `with recursive tables as materialized (
		select f.dataset, m.relation::oid from ` + followedTablesSQL + ` where f.source = $1
	), keys as materialized (
		select array[child.dataset, parent.dataset] as ends
		from pg_constraint join tables child on child.relation = conrelid join tables parent on parent.relation = confrelid
	), tied (dataset) as (
		select unnest($2::text[]) collate "default"
		union
		select unnest(ends) collate "default" from tied join keys on tied.dataset = any (ends)
	)
	select array(select dataset from tied where dataset <> all ($2))`

// TiedTo lists the other datasets whose tables are joined to those of some datasets by a chain of foreign keys in the warehouse.
//
// A foreign key need not hold between two tables that are at different positions in the log, so tied tables advance
// together. Whoever locks one of the datasets locks them all. Their changes wait in their backlogs meanwhile, and are
// then written in one transaction.
//
// That would not help if the source takes a separate snapshot for each table, so for such a source TiedTo lists none.
func (f *Follower) TiedTo(ctx context.Context, warehouse Querier, datasets ...string) (others []string, err error) {
	if _, isJoint := f.ChangeLog.(drivers.JointLog); !isJoint || len(datasets) == 0 {
		return nil, nil
	}
	err = warehouse.QueryRow(ctx, tiedSQL, f.Source, datasets).Scan(&others)
	return others, err
}
