package refresh_test

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/refresh/spec"
)

// modelBatch is a batch that has committed.
type modelBatch struct {
	modelTask
	modelReading
	id     int64
	status refresh.Status
	// cut says that max_rows ended the batch.
	cut bool
	// committedWith is the batches of the whole unit, this one included.
	committedWith []*modelBatch

	before    modelPosition
	written   []version
	displaced []loaded
	// withheld are the rows that its revert took out. False means that the manual lets such a row come back by itself.
	withheld map[version]bool
	// heldWhenReverted says that those rows never were in the table.
	heldWhenReverted bool
	// order is the batch's place among those that changed rows or are held, or 0.
	order int
	// used says that some of its rows were delivered, and discarded that its rows are no longer kept.
	used, discarded, replayed bool
	// cursorOnly says that it has a place only for the sake of a rewind.
	cursorOnly bool
}

func (b *modelBatch) GoString() string { return fmt.Sprint(b.id) }

func isHeld(b *modelBatch) bool { return b.status == refresh.Held }

var errPlanned = errors.New("a planned failure")

func failBeforeCommit(context.Context, pgx.Tx, []refresh.Outcome) error { return errPlanned }

func (w *world) refresh(t *rapid.T) {
	w.runBatch(t, w.someDataset(t, anyDataset), refresh.Request{Kind: refresh.KindRefresh})
}

func (w *world) refreshFully(t *rapid.T) {
	d, request := w.someDataset(t, anyDataset), refresh.Request{Kind: refresh.KindFull}
	if w.holdsWindowsBack() || oneIn(t, 3, "force") {
		request.Forced = w.namesInUnitOf(d)
	}
	w.runBatch(t, d, request)
}

func (w *world) namesInUnitOf(d *modelDataset) (names []string) {
	for _, member := range w.unitOf(d) {
		names = append(names, member.name)
	}
	return names
}

// holdsWindowsBack reports whether an open transaction leaves it uncertain where a window ends, and so which rows a full refresh lacks.
func (w *world) holdsWindowsBack() bool {
	hasWindows := slices.ContainsFunc(w.datasets, func(d *modelDataset) bool { return d.feed == readsWindows })
	return hasWindows && w.showsTransactions && len(w.transactions) > 0
}

func (w *world) checkDeletes(t *rapid.T) {
	d := w.someDataset(t, func(d *modelDataset) bool { return d.deletes != "" })
	w.runBatch(t, d, refresh.Request{Kind: refresh.KindDeletes})
}

func (w *world) repair(t *rapid.T) {
	d := w.someDataset(t, w.canRepair)
	if !w.runBatch(t, d, refresh.Request{Kind: refresh.KindRepair}) {
		return
	}
	o := w.request(d.name)
	report, err := with(w.mill, func(conn *pgx.Conn) (refresh.Report, error) { return w.engine.Verify(w.ctx, conn, o.Member, o.Request) })
	if err != nil && d.broken == "" || report.Differs() {
		t.Fatalf("after a repair, verify reports %+v (error: %v)", report, err)
	}
}

// reconcile is a repair that no user has asked for. In a group, it may be for just one member.
func (w *world) reconcile(t *rapid.T) {
	d, request := w.someDataset(t, w.canRepair), refresh.Request{Kind: refresh.KindReconcile}
	if w.grouped && oneIn(t, 2, "alone") {
		request.Named = []string{d.name}
	}
	w.runBatch(t, d, request)
}

// canRepair reports whether the rows of each table in the unit can be matched with the source's, over a known stretch.
func (w *world) canRepair(d *modelDataset) bool {
	return !slices.ContainsFunc(w.unitOf(d), func(d *modelDataset) bool {
		hasIdentity := d.identified || d.strategy == spec.Replace || d.feed == readsByKey && d.loadsKey() || d.feed != readsByKey && !d.transforms
		return !hasIdentity || d.feed == readsTrailing && d.position.cursor == nullTick
	})
}

// fail makes a batch that fails at the last moment.
func (w *world) fail(t *rapid.T) {
	d := w.someDataset(t, anyDataset)
	kinds := []refresh.Kind{refresh.KindRefresh, refresh.KindFull}
	if w.canRepair(d) {
		kinds = append(kinds, refresh.KindRepair, refresh.KindReconcile)
	}
	if d.deletes != "" {
		kinds = append(kinds, refresh.KindDeletes)
	}
	w.runBatch(t, d, refresh.Request{Kind: drawAmong(t, "kind", kinds), Forced: w.namesInUnitOf(d), BeforeCommit: failBeforeCommit})
}

// orderUnchanged gives a place to each batch that only moved its cursor past rows, if another of its commit changed some. A rewind covers those too.
func (w *world) orderUnchanged(batches []*modelBatch, outcomes []refresh.Outcome) {
	if !slices.ContainsFunc(batches, (*modelBatch).stands) {
		return
	}
	for _, b := range batches {
		read := slices.ContainsFunc(outcomes, func(o refresh.Outcome) bool { return o.Batch == b.id && o.Read > 0 })
		if read && b.order == 0 && b.kind == refresh.KindRefresh && b.dataset.feed != readsAll && b.dataset.strategy != spec.Replace {
			w.changes++
			b.order, b.cursorOnly = w.changes, true
		}
	}
}

// followBatch makes the model's counterpart of a batch that succeeded or is held.
func (w *world) followBatch(t *rapid.T, task modelTask, outcome refresh.Outcome) *modelBatch {
	d := task.dataset
	after := w.observe(t, d)
	b := &modelBatch{modelTask: task, id: outcome.Batch, status: outcome.Status, before: d.position.clone()}
	if d.feed == readsAll && d.strategy == spec.Replace && outcome.Status == refresh.Succeeded && !outcome.ComparedAll {
		*w.versionedBatches++
	}
	// A held batch does not say whether it was cut short.
	b.cut = outcome.More || isHeld(b) && d.maxRows > 0
	if b.cut && (d.maxRows == 0 || b.kind != refresh.KindRefresh) {
		t.Fatalf("batch %d was cut short", b.id)
	}
	b.modelReading = d.read(b, after)
	// This batch has read again whatever is still held, so its rewind must go back to before that.
	if at := slices.IndexFunc(d.batches, isHeld); at >= 0 {
		b.before = d.batches[at].before
	}
	d.batches = append(slices.DeleteFunc(d.batches, isHeld), b)
	d.catchingUp = outcome.More || outcome.Behind
	if isHeld(b) {
		w.changes++
		b.order = w.changes
		return b
	}
	w.applyBatch(b, after)
	if changed := outcome.Inserted+outcome.Updated+outcome.Deleted > 0; changed != (b.order > 0) {
		t.Logf("the model wrote %v and displaced %v", b.written, b.displaced)
		w.compare(t)
		t.Fatalf("the counts are wrong: %+v", outcome.Counts)
	}
	if d.delivers && len(b.written) > 0 && !slices.Contains(outcome.Unsent, d.name) {
		t.Fatalf("batch %d wrote %v, and says that nothing waits for delivery", b.id, b.written)
	}
	w.checkRejects(t, b)
	return b
}

func (w *world) applyBatch(b *modelBatch, after observed) {
	b.dataset.apply(b, after)
	b.status, b.order = refresh.Succeeded, 0
	if len(b.written)+len(b.displaced) > 0 {
		w.changes++
		b.order = w.changes
	}
	b.dataset.oweDelivery(b)
}
