package refresh_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/refresh"
)

var familySeeds = flag.Uint64("family-seeds", 8, "how many histories of a parent and its child to check")

type modelChild struct {
	parent    string
	id, value int
}

// childTable is what the manual says that the child has loaded.
type childTable struct {
	rows []modelChild
	// settled has each parent's rows, as they were when it last answered.
	settled map[string]string
}

// familyModel takes a family through a random history. Parents are the numbers 1 to 5, in the column id or v.
type familyModel struct {
	family
	random *rand.Rand
	log    func(string, ...any)

	strategy, key, column string
	changed, grouped      bool

	served   []modelChild
	refusals map[string]int
	table    childTable
	// mayAskMore says that a revert may have made parents due whose rows have not changed.
	mayAskMore bool
}

const parentAndID = `primary_key = ["parent", "id"]`

func TestChildrenFollowTheirModel(t *testing.T) {
	for seed := range *familySeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f := &familyModel{family: newFamily(t), random: rand.New(rand.NewPCG(seed, 1)), log: t.Logf, refusals: map[string]int{}}
			f.start(seed)
			for range 8 {
				f.refreshAndUndo()
			}
		})
	}
}

func (f *familyModel) oneOf(choices ...string) string { return choices[f.random.IntN(len(choices))] }

func (f *familyModel) anyParent() string { return fmt.Sprint(1 + f.random.IntN(5)) }

func (f *familyModel) start(seed uint64) {
	f.strategy = []string{replace, withVersions, upsert, addAll}[seed%4]
	f.changed, f.grouped, f.column = f.random.IntN(3) > 0, f.random.IntN(2) > 0, f.oneOf("id", "v")
	switch f.strategy {
	case replace:
		f.key = f.oneOf("", idIsKey, parentAndID)
	case withVersions, upsert:
		f.key = f.oneOf(idIsKey, parentAndID)
	}
	parent := f.oneOf(replace, withVersions, upsert)
	child := []string{
		f.strategy, f.key, fmt.Sprintf(`for_each = { dataset = "p", changed = %t }`, f.changed),
		fmt.Sprintf("request = { path = '/{{parent %q}}' }\ncolumns.parent_%[1]s.name = 'parent'", f.column),
		f.oneOf("", "", `transform = "select * from {{fetched}}"`),
	}
	if f.grouped {
		parent, child = parent+"\n"+inGroup, append(child, inGroup, "[group.g]")
	}
	f.log("%s\n%q", parent, child)
	// With one connection, no request that a failure has cancelled can arrive during the next refresh.
	f.configure(fmt.Sprintf("[source.api]\nurl = %q\nmax_connections = 1\n[dataset.p]\n%s\n%s\n[dataset.d]\nsource = 'api'\ninto = 's.d'\n%s",
		f.api.URL, fromTable, parent, strings.Join(child, "\n")))
	f.source.Exec(`update t set v = id`)
	f.served = []modelChild{{"1", 1, 0}, {"1", 2, 0}, {"2", 3, 0}}
	f.serve()
	f.refreshBoth(refresh.KindRefresh)
}

func (f *familyModel) changeParent() {
	statement := f.oneOf(
		`insert into t values (A, '2026-03-10 10:00', 'B') on conflict do nothing`,
		`insert into t values (A, '2026-03-10 10:00', 'A') on conflict do nothing`,
		`update t set ts = ts + interval '1 second' where id in (A, B)`,
		`update t set v = nullif('B', 'A') where id = A`,
		`update t set id = B where id = A and not exists (select from t where id = B)`,
		`delete from t where id = A`,
	)
	statement = strings.NewReplacer("A", f.anyParent(), "B", f.anyParent()).Replace(statement)
	f.log("%s", statement)
	f.source.Exec(statement)
}

// changeChild adds, changes, moves or removes one. It may also start or end a refusal.
func (f *familyModel) changeChild() {
	child := modelChild{f.anyParent(), 1 + f.random.IntN(8), f.random.IntN(3)}
	f.served = slices.DeleteFunc(f.served, func(c modelChild) bool { return c.id == child.id })
	if f.random.IntN(4) > 0 {
		f.served = append(f.served, child)
	}
	f.refusals[f.anyParent()] = []int{0, 0, 0, 0, 0, 0, http.StatusNotFound, http.StatusNotFound, http.StatusNotFound, http.StatusForbidden}[f.random.IntN(10)]
	f.serve()
}

func (f *familyModel) serve() {
	f.log("serving %v, refusing %v", f.served, f.refusals)
	for _, parent := range strings.Fields("1 2 3 4 5") {
		var records []string
		for _, c := range f.served {
			if c.parent == parent {
				records = append(records, fmt.Sprintf(`{"id": %d, "value": %d}`, c.id, c.value))
			}
		}
		f.api.Set(parent, records...)
		f.api.Refuse(parent, f.refusals[parent])
	}
}

// revertible is a batch that changed the child's table.
type revertible struct {
	batch         int64
	before, after childTable
}

// refreshAndUndo makes one or two refreshes. It may then revert them, and replay one that came alone.
func (f *familyModel) refreshAndUndo() {
	var made []revertible
	refreshes := 1 + f.random.IntN(2)
	for range refreshes {
		for range f.random.IntN(3) {
			f.changeParent()
			f.changeChild()
		}
		kind, before := refresh.KindRefresh, f.table
		if f.random.IntN(6) == 0 {
			kind = refresh.KindFull
		}
		if outcome := f.refreshBoth(kind); outcome.Changed() > 0 {
			made = append(made, revertible{outcome.Batch, before, f.table})
		} else if f.grouped || f.strategy == addAll {
			// A group's parent may have changed, which would stand in the way. Under add-all, what this refresh asked for would stay settled.
			made = nil
		}
	}
	if made == nil || f.random.IntN(2) > 0 {
		return
	}
	for _, one := range slices.Backward(made) {
		f.log("revert %d", one.batch)
		f.reverts(one.batch)
		f.table, f.mayAskMore = one.before, true
		f.checkTable()
	}
	if refreshes > 1 || f.random.IntN(2) == 0 {
		return
	}
	f.log("replay")
	if f.grouped {
		f.replayGroup(made[0].batch)
	} else {
		f.must(f.replay(made[0].batch))
	}
	f.table = made[0].after
	f.checkTable()
}

// refreshBoth returns the child's outcome, which is empty if it has failed.
func (f *familyModel) refreshBoth(kind refresh.Kind) refresh.Outcome {
	outcome, err := f.tryBoth(kind)
	asked := strings.Fields(f.api.Asked())
	f.log("%s asked for %v: %v", kind, asked, err)
	if err != nil {
		f.checkFailure(err, asked)
		outcome = refresh.Outcome{}
	} else {
		parents := f.parents()
		f.checkAsked(kind, asked, parents)
		f.load(kind, asked, parents)
	}
	f.checkTable()
	return outcome
}

func (f *familyModel) tryBoth(kind refresh.Kind) (refresh.Outcome, error) {
	child := f.request("d")
	unit := refresh.Alone(child.Member)
	if f.grouped {
		unit, _ = f.groupUnit()
	} else if parent := f.refreshOf("p"); f.table.settled != nil && parent.Changed() > 0 && f.random.IntN(6) == 0 {
		f.log("revert of the parent")
		f.reverts(parent.Batch)
	}
	child.Kind = kind
	if kind == refresh.KindFull {
		child.Forced = []string{"p", "d"}
	}
	conn, err := f.engine.Pool.Acquire(f.ctx)
	f.must(err)
	defer conn.Release()
	outcomes, err := f.engine.Run(f.ctx, conn.Conn(), unit, child.Request)
	if err != nil {
		return refresh.Outcome{}, err
	}
	return outcomes[slices.IndexFunc(outcomes, func(o refresh.Outcome) bool { return o.Dataset == "d" })], nil
}

func (f *familyModel) checkFailure(err error, asked []string) {
	isFound := func(parent string) bool { return f.refusals[parent] != http.StatusNotFound }
	switch {
	case slices.ContainsFunc(asked, func(parent string) bool { return f.refusals[parent] == http.StatusForbidden }):
		f.refused(err, "403")
	case len(asked) == 0:
		f.refused(err, "has a value in v")
	case !slices.ContainsFunc(asked, isFound):
		f.refused(err, "no parent was found")
	default:
		f.must(err)
	}
}

const isCurrent = ` to_jsonb(r) ->> '_rowmill_valid_to' is null `

// parents returns the rows of each parent in the warehouse.
func (f *familyModel) parents() map[string]string {
	parents := map[string]string{}
	for _, row := range f.warehouse.Rows(`select ` + f.column + `, string_agg(r::text, ' ' order by id) from s.p r where ` + f.column + ` is not null and` + isCurrent + `group by 1`) {
		parent, rows, _ := strings.Cut(row, "|")
		parents[parent] = rows
	}
	return parents
}

func (f *familyModel) checkAsked(kind refresh.Kind, asked []string, parents map[string]string) {
	var want []string
	for _, parent := range slices.Sorted(maps.Keys(parents)) {
		isDue := !f.changed || kind == refresh.KindFull || f.table.settled[parent] != parents[parent]
		if isDue || f.mayAskMore && slices.Contains(asked, parent) {
			want = append(want, parent)
		}
	}
	if !slices.Equal(asked, want) {
		f.t.Fatalf("asked for %v, want %v", asked, want)
	}
	f.mayAskMore = f.mayAskMore && slices.ContainsFunc(asked, func(parent string) bool { return f.refusals[parent] != 0 })
}

func (f *familyModel) load(kind refresh.Kind, asked []string, parents map[string]string) {
	answered := func(parent string) bool { return slices.Contains(asked, parent) && f.refusals[parent] == 0 }
	next := childTable{rows: slices.Clone(f.table.rows), settled: map[string]string{}}
	if kind == refresh.KindFull || f.strategy == replace || f.strategy == withVersions {
		next.rows = slices.DeleteFunc(next.rows, func(c modelChild) bool { return answered(c.parent) || parents[c.parent] == "" })
	}
	for _, child := range f.served {
		if answered(child.parent) {
			hasItsKey := func(c modelChild) bool {
				return c.id == child.id && (f.key == idIsKey || f.key != "" && c.parent == child.parent)
			}
			next.rows = append(slices.DeleteFunc(next.rows, hasItsKey), child)
		}
	}
	for parent, rows := range parents {
		if answered(parent) || !slices.Contains(asked, parent) {
			next.settled[parent] = rows
		}
	}
	f.table = next
}

func (f *familyModel) checkTable() {
	f.t.Helper()
	var want []string
	for _, c := range f.table.rows {
		want = append(want, fmt.Sprintf("%s|%d|%d", c.parent, c.id, c.value))
	}
	slices.Sort(want)
	f.has(`select parent, id, value from s.d r where`+isCurrent+`order by 1, 2, 3`, want...)
}
