package application

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/internal/testbinary"
	"github.com/rowmill/rowmill/internal/testserver"
)

// cycle is the number of rounds in which each kind of event happens once.
const cycle = 14

var (
	seed   = flag.Uint64("seed", 1, "decides the events, their order and the rows that they touch")
	rounds = flag.Int("rounds", cycle, "the number of rounds")
	omit   = flag.String("omit", "", "leaves out the events whose names match this regular expression, to narrow down a failure")
)

func TestMain(m *testing.M) {
	// The application's tables are small, and are to be read by their row versions all the same.
	testbinary.LinkerFlags = "-X github.com/rowmill/rowmill/refresh/feed.defaultLargeTable=1"
	os.Exit(testbinary.Finish(testserver.Run(m)))
}

func TestEveryTableConvergesOrSaysWhatToDo(t *testing.T) {
	testserver.SkipIfShort(t)
	for stream, d := range []dialect{postgres, mariaDB} {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, d, rand.New(rand.NewPCG(*seed, uint64(stream))))
			w.judge()
			for round, planned := range plan(w.random, *rounds) {
				w.play(round+1, planned)
			}
			w.checkNothingIsLeftToDo()
			const byVersions = `select from rowmill.batches where dataset like 'copy.%' and rows_read = 0 and rows_inserted + rows_deleted = 0
				and status = 'succeeded' and dataset in (select dataset from rowmill.dataset_state where (state #> '{position,versions,rows}')::int > 0)`
			if d.name == postgres.name && len(w.rowmill.warehouse.Rows(byVersions)) == 0 {
				t.Error("no table was read by its row versions")
			}
			w.report()
		})
	}
}

// plan deals each kind of event to one round of each cycle. So some rounds have several, and some only ordinary writes.
func plan(random *rand.Rand, rounds int) [][]event {
	var planned [][]event
	for len(planned) < rounds {
		dealt := make([][]event, cycle)
		for _, i := range random.Perm(len(events)) {
			round := random.IntN(cycle)
			dealt[round] = append(dealt[round], events[i])
		}
		planned = append(planned, dealt...)
	}
	return planned[:rounds]
}

// world is an application, the rowmill that mirrors it, and what the test knows of both.
type world struct {
	t       *testing.T
	random  *rand.Rand
	app     *app
	rowmill *rowmill

	// story has all that was done, for the report of a failure.
	story []string
	// excused has the warehouse tables for which something in this round gives cause to ask for an operator.
	excused map[string]bool
	// versions has those that each history table held when it was last compared.
	versions map[string][]string
	// addedSettings has the line that the operator put into the config for each warehouse table.
	addedSettings map[string]string
	tally         tally
}

// tally has the figures of a run.
type tally struct {
	events, tablesCompared, rowsCompared, roundsWithOperator, datasetsStopped int
	// remedies counts what the operator did, by kind.
	remedies map[string]int
}

func newWorld(t *testing.T, d dialect, random *rand.Rand) *world {
	w := &world{
		t: t, random: random, tally: tally{remedies: map[string]int{}},
		excused: map[string]bool{}, versions: map[string][]string{}, addedSettings: map[string]string{},
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d; the last steps were:\n%s", *seed, strings.Join(w.story[max(len(w.story)-80, 0):], "\n"))
		}
	})
	w.app = newApp(d, d.database(t), random)
	w.rowmill = startRowmill(t, w.app.db.URL, configOf(w.app, nil))
	// The daemon finds the tables and loads them unasked.
	w.rowmill.await(fmt.Sprintf(`select from rowmill.datasets where health = 'ok' having count(*) = %d`, len(datasetsOf(w.app))))
	return w
}

func (w *world) note(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf(format, args...))
}

// play is one day of the application, after which all scheduled work has its turn.
func (w *world) play(round int, planned []event) {
	w.note("round %d", round)
	clear(w.excused)
	w.app.nextDay()
	w.app.write()
	for _, e := range planned {
		if *omit != "" && regexp.MustCompile(*omit).MatchString(e.name) {
			continue
		}
		w.note("  %s", e.name)
		e.happen(w)
		w.tally.events++
	}
	if looksLikeARestore(planned) {
		w.excuse(w.app.log, func(d dataset) bool { return d.hasCursor })
	}
	w.settle()
}

// mostVisits is how often the operator comes back in one round. One remedy may uncover the need for another.
const mostVisits = 4

// settle gives the scheduled work its turn, and does what the stopped datasets ask for, until every table equals its source.
func (w *world) settle() {
	for visit := 0; ; visit++ {
		for _, i := range w.random.Perm(len(scheduledWork)) {
			w.work(scheduledWork[i])
		}
		stopped := w.judge()
		switch {
		case len(stopped) == 0:
			return
		case visit == mostVisits:
			w.t.Fatalf("the operator has followed the advice %d times, and still: %s", visit, stopped[0])
		case visit == 0:
			w.tally.roundsWithOperator++
			w.tally.datasetsStopped += len(stopped)
		}
		for _, s := range stopped {
			w.followAdvice(s)
		}
	}
}

func (w *world) work(kind work) {
	w.note("    %s", kind.name)
	kind.do(w.rowmill)
}

// judge compares the table of each healthy dataset with its source, and returns the datasets that have stopped for good cause.
func (w *world) judge() (stopped []status) {
	statuses, expected := w.rowmill.statuses(), datasetsOf(w.app)
	for _, d := range expected {
		if !slices.ContainsFunc(statuses, func(s status) bool { return s.Target == d.target() }) {
			w.t.Fatalf("no dataset loads %s", d.target())
		}
	}
	for _, s := range statuses {
		at := slices.IndexFunc(expected, func(d dataset) bool { return d.target() == s.Target })
		switch isStopped := s.Health == "failing" || s.Health == "incomplete"; {
		case isStopped && w.excused[s.Target]:
			stopped = append(stopped, s)
		case s.Health != "ok":
			w.t.Fatalf("nothing in this round called for an operator, yet %s", s)
		case at < 0:
			w.t.Fatalf("%s is ok, though the source no longer has its table", s.Name)
		default:
			if err := expected[at].check(w, expected[at]); err != nil {
				w.t.Fatalf("%s is ok, but in %s %v", s.Name, s.Target, err)
			}
			w.tally.tablesCompared++
		}
	}
	return stopped
}

// checkNothingIsLeftToDo shows that the tables have come to rest: with no change at the source, no work writes a row.
func (w *world) checkNothingIsLeftToDo() {
	w.note("an idle round")
	clear(w.excused)
	last := w.rowmill.warehouse.Rows(`select max(id) from rowmill.batches`)[0]
	w.settle()
	wrote := w.rowmill.warehouse.Rows(`select dataset, kind, rows_inserted, rows_updated, rows_deleted from rowmill.batches
		where id > ` + last + ` and rows_inserted + rows_updated + rows_deleted > 0`)
	if len(wrote) > 0 {
		w.t.Errorf("these batches wrote rows, though the source had not changed: %q", wrote)
	}
}

func (w *world) report() {
	figures := w.tally
	w.t.Logf("seed %d: %d rounds, %d events, %d comparisons of a table, %d rows compared", *seed, *rounds, figures.events, figures.tablesCompared, figures.rowsCompared)
	w.t.Logf("%d rounds needed an operator, for %d datasets: %v", figures.roundsWithOperator, figures.datasetsStopped, figures.remedies)
	w.t.Logf("kind|status|batches|inserted|updated|deleted\n%s", strings.Join(w.rowmill.warehouse.Rows(
		`select kind, status, count(*), sum(rows_inserted), sum(rows_updated), sum(rows_deleted) from rowmill.batches group by 1, 2 order by 1, 2`), "\n"))
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
