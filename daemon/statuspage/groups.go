package statuspage

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/daemon/warehouse"
)

// group is a row of rowmill.groups. NULL is nil.
type group struct {
	Name                               string
	Members                            int
	Health                             warehouse.Health
	HealthDetail, LastError, Schedule  *string
	LastSuccessAt, NextRunAt, DueSince *time.Time
}

// groups lists the groups, those in trouble first.
func (s *site) groups(ctx context.Context, _ query) (any, error) {
	rows, _ := s.Warehouse.Query(ctx, `select name, cardinality(members) as members, health, health_detail, last_error, schedule,
		last_success_at, next_run_at, due_since from rowmill.groups order by name`)
	groups, err := pgx.CollectRows(rows, pgx.RowToStructByName[group])
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(conditionOf(a.Health).rank, conditionOf(b.Health).rank) })
	return groups, err
}
