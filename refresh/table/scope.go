package table

import (
	"context"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgversion"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Constant is a column that has the same value in all of a dataset's rows, such as tenant = 'acme'. Datasets with
// different constants can share a table.
type Constant struct {
	Name  string        `json:"name"`
	Value drivers.Value `json:"value"`
}

// ConstantNames are the columns of constants.
func ConstantNames(constants []Constant) []string {
	names := make([]string, len(constants))
	for i, constant := range constants {
		names[i] = constant.Name
	}
	return names
}

// Scope selects some of a table's rows. Each field that is set adds a condition, and a row must meet them all. The zero
// Scope is the whole table.
type Scope struct {
	Constants []Constant `json:"constants,omitempty"`
	// Key, if set, names a column, and keeps the rows where that is at least From and less than To. An empty end is
	// open. Nulls also keeps the rows where it is NULL.
	Key   string `json:"key,omitempty"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
	Nulls bool   `json:"nulls,omitempty"`
	// Except leaves out the rows that these datasets wrote.
	Except []string `json:"except,omitempty"`

	// Dataset keeps the rows that a dataset wrote, and Batch those that a batch wrote.
	Dataset string `json:"-"`
	Batch   int64  `json:"-"`
	// ExceptBatch leaves out the rows that a batch wrote. AfterBatch keeps the rows of later batches than the one
	// given, and BeforeBatch those of earlier batches or of none.
	ExceptBatch int64 `json:"-"`
	AfterBatch  int64 `json:"-"`
	BeforeBatch int64 `json:"-"`
	// Unowned keeps the rows that no batch wrote.
	Unowned bool `json:"-"`
	// Marked keeps the rows that are marked deleted or are past versions, and Unmarked the others.
	Marked   bool `json:"-"`
	Unmarked bool `json:"-"`
	// Equal keeps the rows with these values.
	Equal []Constant `json:"-"`
	// Among, if set, keeps the rows that have one of many values.
	Among *Among `json:"-"`
	// Buckets, if set, keeps the rows of the chosen buckets.
	Buckets *drivers.Buckets `json:"-"`
}

// Live returns the scope without the rows that are marked deleted or are past versions.
func (s Scope) Live() Scope {
	s.Unmarked = true
	return s
}

// where is the scope as a condition on the alias t.
func (t *Table) where(s *statement, scope Scope) string {
	conditions := []string{"true"}
	add := func(condition string) { conditions = append(conditions, condition) }
	for _, constant := range slices.Concat(scope.Constants, scope.Equal) {
		if _, ok := t.Column(constant.Name); !ok {
			add("false")
			continue
		}
		add("t." + quote(constant.Name) + " = " + s.bind(constant.Value.Text))
	}
	if scope.Key != "" {
		add(keyCondition(s, scope))
	}
	if scope.Among != nil {
		add(t.amongCondition(scope.Among))
	}
	if scope.Buckets != nil {
		add(pgversion.Condition(drivers.Subset{Buckets: scope.Buckets}))
	}
	batch := "null::bigint"
	if _, ok := t.Column(BatchColumn); ok {
		batch = "t." + BatchColumn
	}
	writtenBy := func(datasets ...string) string {
		return "exists (select from rowmill.batch b where b.id = " + batch + " and b.dataset in (" + each(datasets, ", ", s.bind) + "))"
	}
	if len(scope.Except) > 0 {
		add("not " + writtenBy(scope.Except...))
	}
	if scope.Dataset != "" {
		add(writtenBy(scope.Dataset))
	}
	if scope.Batch != 0 {
		add(batch + " = " + s.bindInt(scope.Batch))
	}
	if scope.ExceptBatch != 0 {
		add(batch + " is distinct from " + s.bindInt(scope.ExceptBatch))
	}
	if scope.AfterBatch != 0 {
		add(batch + " > " + s.bindInt(scope.AfterBatch))
	}
	if scope.BeforeBatch != 0 {
		add("coalesce(" + batch + ", 0) < " + s.bindInt(scope.BeforeBatch))
	}
	if scope.Unowned {
		add(batch + " is null")
	}
	markedAt := t.endColumn()
	if scope.Marked {
		add(markedAt + " is not null")
	}
	if scope.Unmarked {
		add(markedAt + " is null")
	}
	return strings.Join(conditions, " and ")
}

func keyCondition(s *statement, scope Scope) string {
	key := "t." + quote(scope.Key)
	condition := key + " is not null"
	if scope.From != "" {
		condition += " and " + key + " >= " + s.bind(scope.From)
	}
	if scope.To != "" {
		condition += " and " + key + " < " + s.bind(scope.To)
	}
	if scope.Nulls {
		condition += " or " + key + " is null"
	}
	return "(" + condition + ")"
}

// endColumn returns the SQL for the time at which the row t was marked deleted, or ended as a version. That is NULL for
// a live row.
func (t *Table) endColumn() string {
	if t.Versioned {
		return "t." + ValidToColumn
	}
	if _, ok := t.Column(DeletedColumn); ok {
		return "t." + DeletedColumn
	}
	return "null"
}

// KeepsEnded reports whether the table holds rows that the source no longer has, as marked rows or past versions.
func (t *Table) KeepsEnded() bool { return t.endColumn() != "null" }

func (t *Table) from(s *statement, scope Scope) string {
	return " from " + t.Name.SQL() + " t where " + t.where(s, scope)
}

// HasRows reports whether there is any row in the scope.
func (t *Table) HasRows(ctx context.Context, scope Scope) (bool, error) {
	if !t.IsTable() {
		return false, nil
	}
	s := t.statement()
	n, err := s.exec(ctx, "select"+t.from(s, scope)+" limit 1")
	return n > 0, err
}

// IsEmpty is the opposite of HasRows, for a scope that most of the table's rows are in. It asks the primary key's
// index, since a scan might first have to pass all the pages that an earlier batch has emptied.
func (t *Table) IsEmpty(ctx context.Context, scope Scope) (bool, error) {
	primaryKey := t.PrimaryKey().Columns
	if len(primaryKey) == 0 {
		filled, err := t.HasRows(ctx, scope)
		return !filled, err
	}
	s := t.statement()
	n, err := s.exec(ctx, "select"+t.from(s, scope)+" order by "+list("t.", primaryKey)+" limit 1")
	return n == 0, err
}

// Count returns the number of rows in the scope.
func (t *Table) Count(ctx context.Context, scope Scope) (count int64, err error) {
	if !t.IsTable() {
		return 0, nil
	}
	err = t.searching(ctx, scope, func() error {
		s := t.statement()
		count, err = s.count(ctx, t.from(s, scope))
		return err
	})
	return count, err
}

// Highest returns the highest value of a column in the scope, as text, or "" if there is none. It ignores times that
// are infinite or more than a day in the future.
func (t *Table) Highest(ctx context.Context, scope Scope, column Column) (string, error) {
	return t.first(ctx, scope, column, "desc")
}

// Lowest is the counterpart of Highest.
func (t *Table) Lowest(ctx context.Context, scope Scope, column Column) (string, error) {
	return t.first(ctx, scope, column, "asc")
}

func (t *Table) first(ctx context.Context, scope Scope, column Column, direction string) (string, error) {
	s, name := t.statement(), "t."+quote(column.Name)
	valid := name + " is not null"
	if column.Type.IsTime() {
		valid = "isfinite(" + name + ") and " + name + " <= now() + interval '1 day'"
	}
	// JSON spells a time in ISO 8601, whatever the session's DateStyle.
	texts, err := s.texts(ctx, "select to_json("+name+") #>> '{}'"+t.from(s, scope)+" and "+valid+" order by "+name+" "+direction+" limit 1")
	return strings.Join(texts, ""), err
}

// selection is a select list that gives the table's rows in these columns. One that the table lacks is NULL.
func (t *Table) selection(columns []drivers.Column) string {
	return each(columns, ", ", func(want drivers.Column) string {
		have, ok := t.Column(want.Name)
		if !ok {
			return "null::" + string(want.Type)
		}
		return cast("t."+quote(want.Name), have.Type, want.Type)
	})
}

// Read yields the rows in the scope, in these columns and types.
func (t *Table) Read(ctx context.Context, scope Scope, columns []drivers.Column) rows.Stream {
	s := t.statement()
	return s.stream(ctx, "select "+t.selection(columns)+t.from(s, scope))
}
