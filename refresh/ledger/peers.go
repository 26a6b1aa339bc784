package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/spec"
)

// Peer is another dataset that has written the same table with the same constants.
type Peer struct {
	Name     string
	Strategy spec.Strategy
}

// Peers lists the peers of a dataset in a managed table, by name.
func Peers(ctx context.Context, conn *pgx.Conn, d *spec.Dataset, tableID int64) ([]Peer, error) {
	if tableID == 0 {
		return nil, nil
	}
	found, _ := conn.Query(ctx, `select dataset, state ->> 'strategy' from rowmill.dataset_state
		where table_id = $1 and dataset <> $2 and coalesce(state -> 'constants', '[]') = $3 order by 1`,
		tableID, d.Name, append([]spec.Constant{}, d.Constants...))
	return pgx.CollectRows(found, pgx.RowToStructByPos[Peer])
}

// OtherWriters lists the other datasets that have written a managed table, whatever their constants, by name.
func OtherWriters(ctx context.Context, conn *pgx.Conn, dataset string, tableID int64) ([]string, error) {
	found, _ := conn.Query(ctx, `select dataset from rowmill.dataset_state where table_id = $1 and dataset <> $2 order by 1`, tableID, dataset)
	return pgx.CollectRows(found, pgx.RowTo[string])
}

// GrantedByOthers lists the roles that the other datasets of a managed table have let read it.
func GrantedByOthers(ctx context.Context, conn *pgx.Conn, dataset string, tableID int64) ([]string, error) {
	found, _ := conn.Query(ctx, `select jsonb_array_elements_text(state -> 'granted') from rowmill.dataset_state where table_id = $1 and dataset <> $2`, tableID, dataset)
	return pgx.CollectRows(found, pgx.RowTo[string])
}

// QueueTakeover records that these datasets, which are no longer configured, own no rows any more, because another
// dataset has taken their rows over.
func QueueTakeover(statements *pgx.Batch, predecessors []string) {
	if len(predecessors) > 0 {
		statements.Queue(`update rowmill.dataset_state set table_id = 0 where dataset = any($1)`, predecessors)
	}
}
