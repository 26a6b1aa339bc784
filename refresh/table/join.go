package table

import (
	"context"
	"encoding/json"
	"strings"
)

// The table's statistics know nothing of a recent batch or of a new tenant, so the planner expects a condition on
// either to leave one row. It would then scan a stage, which has no index, once for each row that the condition
// really leaves. This file keeps the joins of the table t with a stage s from taking such quadratic time.

// joining runs do, which joins a stage by the primary key to the rows that have some constants. A small stage is joined
// through the table's index. The planner has no statistics on the stage, and tends to scan the table.
func (t *Table) joining(ctx context.Context, constants []Constant, stage *Stage, do func() error) error {
	switch shouldScan, err := t.shouldScan(ctx, constants, stage); {
	case err != nil:
		return err
	case shouldScan:
		return t.scanning(ctx, do)
	case len(t.PrimaryKey().Columns) == 0 || stage.Rows > max(t.Estimate/10, 1000):
		return do()
	}
	return without(ctx, t.conn, []string{"hashjoin", "mergejoin"}, do)
}

// joiningAnyColumns is joining for columns that may have no index.
func (t *Table) joiningAnyColumns(ctx context.Context, constants []Constant, stage *Stage, do func() error) error {
	switch shouldScan, err := t.shouldScan(ctx, constants, stage); {
	case err != nil:
		return err
	case shouldScan:
		return t.scanning(ctx, do)
	}
	return do()
}

// shouldScan reports whether the table has partitions, and the planner expects few of its rows to have the constants.
// joinWithin cannot hide them from the planner there. If it is right, a scan of those rows costs little. If it is wrong,
// a scan costs far less than the plan that it would choose.
func (t *Table) shouldScan(ctx context.Context, constants []Constant, stage *Stage) (bool, error) {
	if !t.Inherited || len(constants) == 0 || stage.Rows <= fewValues {
		return false, nil
	}
	s := t.statement()
	texts, err := s.texts(ctx, "explain (format json) select"+t.from(s, Scope{Constants: constants}))
	if err != nil {
		return false, err
	}
	var explained [1]struct {
		Plan struct {
			Rows float64 `json:"Plan Rows"`
		}
	}
	err = json.Unmarshal([]byte(texts[0]), &explained)
	return explained[0].Plan.Rows <= float64(max(10*stage.Rows, 10_000)), err
}

// scanning runs do so that each of its joins reads both sides only once. It is for statements that have to scan all the rows of a scope anyway.
func (t *Table) scanning(ctx context.Context, do func() error) error {
	return without(ctx, t.conn, []string{"nestloop"}, do)
}

// joinOn is the condition under which t and s are equal in some columns.
func joinOn(columns []string) string {
	return each(columns, " and ", func(name string) string { return "t." + quote(name) + " = s." + quote(name) })
}

// joinWithin is joinOn for the rows t of a scope. It keeps the planner from estimating how many rows have the scope's constants, keys or batches.
func (t *Table) joinWithin(s *statement, scope Scope, columns []string) string {
	conditions := []string{joinOn(columns)}
	var shown []Constant
	for _, constant := range scope.Constants {
		// A constant may select a partition, which spares planning and locking all the others. See shouldScan.
		if t.Inherited || !t.HasNamed([]string{constant.Name}) {
			shown = append(shown, constant)
			continue
		}
		// A value that depends on s is part of the join, and can still be looked up in the index. The NULL gives it the column's type.
		column := quote(constant.Name)
		conditions = append(conditions, "t."+column+" = case when num_nonnulls(s."+quote(columns[0])+") > 0 then "+s.bind(constant.Value.Text)+
			" else (null::"+t.Name.SQL()+")."+column+" end")
	}
	hidden := Scope{Key: scope.Key, From: scope.From, To: scope.To, Nulls: scope.Nulls, Batch: scope.Batch, AfterBatch: scope.AfterBatch}
	scope.Constants, scope.Key, scope.Batch, scope.AfterBatch = shown, "", 0, 0
	// The planner does not look into a coalesce.
	conditions = append(conditions, t.where(s, scope), "coalesce("+t.where(s, hidden)+", false)")
	return strings.Join(conditions, " and ")
}
