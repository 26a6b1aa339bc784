package refresh_test

// The model test draws a config, and then a history of things that happen to its source and its
// warehouse. After each step, the tables and cursors must be those of a plain model of the manual.
//
// The manual leaves a few things open, such as which of several rows with one key fit into a batch
// of max_rows. The model calls such rows optional, and looks at the table to learn what the engine chose.
//
// The model is in the files named model_*_test.go, each of which covers one part of the manual.

import (
	"flag"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/refresh"
)

// The test is short and always the same unless -rapid.checks, -rapid.steps or -rapid.seed says otherwise.
func init() {
	_ = flag.Set("rapid.checks", "50")
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.steps", "60")
	_ = flag.Set("rapid.nofailfile", "true")
}

// Time passes in ticks. A key is the tick at which its row was written, as a number, a time or a text.
const (
	tickLength    = 10 * time.Minute
	ticksPerHour  = 6
	lookbackTicks = ticksPerHour
)

func timeOfTick(tick int) time.Time {
	return time.Date(2026, 3, 10, 12, 0, 0, 0, time.UTC).Add(time.Duration(tick) * tickLength)
}

func TestTheTableFollowsItsModel(t *testing.T) {
	testserver.SkipIfShort(t)
	servers := []struct {
		name              string
		database          func(testing.TB) *testserver.Database
		showsTransactions bool
	}{
		{"postgres", testserver.Postgres, true},
		{"mariadb", testserver.MariaDB, false},
	}
	for _, server := range servers {
		t.Run(server.name, func(t *testing.T) {
			m := newMillOn(t, server.database)
			writers, endpoint := openWriters(t, m.source), newModelEndpoint(t)
			var byVersions int
			rapid.Check(t, func(t *rapid.T) {
				m.t = t
				w := &world{mill: m, versionedBatches: &byVersions, writers: writers, endpoint: endpoint, showsTransactions: server.showsTransactions}
				defer w.endTransactions(t, false)
				w.begin(t)
				t.Repeat(w.actions())
				w.finish(t)
				w.addAndDropColumn(t)
			})
			t.Logf("%d batches of replace went by row versions", byVersions)
		})
	}
}

// world is one case of the test: the real source, engine and warehouse, and the model of each dataset.
type world struct {
	*mill
	writers  sourceWriters
	endpoint *modelEndpoint
	// showsTransactions says that the engine can see the source's open transactions, and so waits for them.
	showsTransactions bool
	// versionedBatches counts, over all the cases, the batches of replace that read only what had changed.
	versionedBatches *int

	datasets []*modelDataset
	// grouped says that the datasets are the members of one group.
	grouped bool
	// lowLimits says that a few rows count as a large load.
	lowLimits bool

	tick int
	// values counts the values that were given out, so that no two writes have the same one.
	values int
	// changes counts the batches that changed rows, which gives them an order.
	changes      int
	checkpoints  []checkpoint
	transactions []openWrite
}

// modelDataset is what the manual says that a dataset must hold.
type modelDataset struct {
	modelSettings
	world  *world
	name   string
	source modelSource
	// broken is a transform that fails, which the config has in place of the right one, or empty.
	broken string

	position modelPosition
	table    []loaded
	// emptied says that the last of its rows was deleted by hand.
	emptied bool
	batches []*modelBatch
	// catchingUp says that the last batch was cut short, so that the next refresh continues it.
	catchingUp bool
	deliveries []*owedDelivery
}

func (w *world) begin(t *rapid.T) {
	w.warehouse.Exec(emptyWarehouse)
	w.setClock(lookbackTicks + 1)
	w.drawDatasets(t)
	for _, d := range w.datasets {
		d.source = newModelSource(w, d.sourceTable())
		d.position = newModelPosition()
	}
	t.Log(w.loadConfig())
}

// actions are what can happen next. One that is listed twice happens twice as often.
func (w *world) actions() map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"insert": w.insert, "insert again": w.insert, "update": w.update, "update again": w.update,
		"update but for the key": w.updateQuietly, "go back to an earlier version": w.goBack, "delete": w.remove,
		"leave and return":       w.leaveAndReturn,
		"write in a transaction": w.writeSlowly, "end a transaction": w.endOne, "wait": w.wait, "wait again": w.wait,

		"refresh": w.refresh, "refresh again": w.refresh, "refresh once more": w.refresh,
		"full refresh": w.refreshFully, "check deletes": w.checkDeletes, "repair": w.repair, "fail": w.fail,
		"reconcile": w.reconcile, "backfill": w.backfill, "revert since": w.revertSince,
		"set the cursor": w.moveCursor, "revert": w.revert, "replay": w.replay, "deliver": w.deliver,
		"break or mend the transform": w.breakOrMend, "edit by hand": w.editByHand,

		"": func(t *rapid.T) {
			w.compare(t)
			w.noteCheckpoint()
		},
	}
}

// finish lets every row arrive that is still to come, and be delivered.
func (w *world) finish(t *rapid.T) {
	w.endTransactions(t, true)
	for _, d := range w.datasets {
		d.broken = ""
	}
	w.loadConfig()
	for range 2 {
		for _, d := range w.datasets {
			w.catchUp(t, d)
		}
		// After a large load, a late row may take this much longer.
		w.setClock(w.tick + lookbackTicks)
	}
	for _, d := range w.datasets {
		w.catchUpDeliveries(t, d)
	}
}

func (w *world) catchUp(t *rapid.T, d *modelDataset) {
	// Each batch takes a row or a tick further, at the least.
	for range w.values + w.tick {
		if !w.runBatch(t, d, refresh.Request{Kind: refresh.KindRefresh}) && !w.runBatch(t, d, refresh.Request{Kind: refresh.KindFull, Forced: w.namesInUnitOf(d)}) {
			t.Fatalf("a full refresh does not settle the doubt about %s", d.name)
		}
		w.compare(t)
		if !d.catchingUp {
			return
		}
	}
	t.Fatalf("%s never catches up", d.name)
}

func (w *world) setClock(tick int) { w.tick, w.now = tick, timeOfTick(tick) }

// someDataset draws one of the datasets for which an action makes sense, and skips the action if there is none.
func (w *world) someDataset(t *rapid.T, suits func(*modelDataset) bool) *modelDataset {
	return drawAmong(t, "dataset", rowsWhere(w.datasets, suits))
}

func anyDataset(*modelDataset) bool { return true }

func (d *modelDataset) GoString() string { return d.name }

// unitOf is the datasets that commit together with this one.
func (w *world) unitOf(d *modelDataset) []*modelDataset {
	if w.grouped {
		return w.datasets
	}
	return []*modelDataset{d}
}

// drawAmong draws one of the choices, and skips the action if there is none.
func drawAmong[T any](t *rapid.T, label string, choices []T) T {
	if len(choices) == 0 {
		t.Skip()
	}
	return rapid.SampledFrom(choices).Draw(t, label)
}

// oneIn draws true about once in so many times.
func oneIn(t *rapid.T, times int, label string) bool {
	choices := make([]bool, times)
	choices[times-1] = true
	return rapid.SampledFrom(choices).Draw(t, label)
}

func rowsWhere[T any](all []T, wanted func(T) bool) []T {
	var found []T
	for _, one := range all {
		if wanted(one) {
			found = append(found, one)
		}
	}
	return found
}
