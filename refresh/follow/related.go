package follow

import (
	"context"
	"slices"

	"github.com/rowmill/rowmill/refresh/spec"
)

// followedTablesSQL has each followed dataset f, with its table m in the warehouse.
const followedTablesSQL = `rowmill.followed f join rowmill.dataset_state using (dataset) join rowmill.managed_table m on m.id = table_id`

const relatedSQL = `with recursive due as not materialized (
		select f.dataset, m.relation from ` + followedTablesSQL + `
		where f.source = $1 and (f.dataset = $2 or f.fault is null and not exists (select from rowmill.definition where name = f.dataset and paused)
			and (f.reason is not null or $3 and exists (
				select from pg_constraint join pg_index on indexrelid = conindid where conrelid = m.relation and confupdtype = 'c' and not indisprimary)))
	), related as (
		select * from due where dataset = $2
		union
		select due.* from related
		join pg_constraint k on k.contype = 'f' and related.relation in (k.conrelid, k.confrelid)
		join due on due.relation = case related.relation when k.conrelid then k.confrelid else k.conrelid end
	)
	select array(select dataset from related where dataset <> $2)`

// Related lists the other datasets that need comparing too, and whose tables are tied to this one's by foreign keys in the warehouse.
// They may have to be compared in one transaction: if an order has moved from a deleted customer to a new one, neither table can go first.
func (j *Joining) Related(ctx context.Context) ([]*spec.Dataset, error) { return j.related(ctx, false) }

// RelatedOrReached is like Related, but adds the tables to which ON UPDATE CASCADE would pass a temporary value of a
// unique column. For example, if a new row has taken the code of a deleted one, the rows that refer to that code must
// be corrected before the old row can be deleted.
func (j *Joining) RelatedOrReached(ctx context.Context) ([]*spec.Dataset, error) {
	return j.related(ctx, true)
}

func (j *Joining) related(ctx context.Context, withReached bool) ([]*spec.Dataset, error) {
	var names []string
	err := j.conn.QueryRow(ctx, relatedSQL, j.follower.Source, j.dataset.Name, withReached).Scan(&names)
	isOther := func(d *spec.Dataset) bool { return !slices.Contains(names, d.Name) }
	return slices.DeleteFunc(slices.Clone(j.follower.Datasets), isOther), err
}

// IsCompared reports whether the table has no more need of a comparison, as when another job has made it meanwhile.
func (j *Joining) IsCompared(ctx context.Context) (bool, error) {
	s, err := standingOf(ctx, j.conn, j.dataset.Name)
	return err == nil && s.Reason == "", err
}
