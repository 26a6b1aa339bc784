package refresh_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/refresh"
)

var (
	folderSeeds     = flag.Int("folder.seeds", 2, "how many histories of a folder to draw for each strategy")
	firstFolderSeed = flag.Int("folder.seed", 1, "the seed of the first of them")
)

var modelNames = []string{"a.1.csv", "a.csv", "b.csv"}

func TestAFolderFollowsItsModel(t *testing.T) {
	for name, strategy := range map[string]string{"replace": replace, "add-new": addNew, "newest-only": newestOnly, "upsert": upsert, "history": history} {
		for seed := *firstFolderSeed; seed < *firstFolderSeed+*folderSeeds; seed++ {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				h := newFolderHistory(t, strategy, seed)
				steps := []func(){
					h.overwrite, h.overwrite, h.grow, h.grow, h.uploadHalf, h.uploadHalf, h.sendAgain, h.sendEarlier, h.touch, h.move, h.move, h.delete,
					h.refresh, h.refresh, h.refresh, h.refresh, h.refresh, h.refresh, h.revert, h.revert, h.revert, h.replay, h.replay, h.seldom,
				}
				for range 100 {
					pickOne(h, steps)()
				}
			})
		}
	}
}

// folderHistory changes a folder and a dataset at random, and keeps the model in step.
type folderHistory struct {
	*testing.T
	m       *fileMill
	random  *rand.Rand
	model   folderModel
	present map[string]modelFile
	// sent has each whole content that was begun under a name. The last may be only partly there.
	sent map[string][]string
	// standing and undone are the batches that changed rows, in the order in which they were applied or reverted.
	standing, undone []folderBatch
	lastBatch        int64
}

type folderBatch struct {
	id            int64
	before, after folderModel
	// isRefresh says that it can be replayed, and isFresh that nothing was read since its revert.
	isRefresh, isFresh, wasReplayed bool
}

func newFolderHistory(t *testing.T, strategy string, seed int) *folderHistory {
	lines := []string{strategy, "undo = 100"}
	if strategy == upsert || strategy == history {
		lines = append(lines, idIsKey)
	}
	h := &folderHistory{
		T: t, m: newFileMill(t, lines...), random: rand.New(rand.NewPCG(uint64(seed), 1)), present: map[string]modelFile{}, sent: map[string][]string{},
		model: folderModel{strategy: strategy, seen: map[string]fileVersion{}, reverted: map[int64]bool{}},
	}
	// This file gives the columns their types, and stays.
	h.write("z.csv", modelHeader+"0,x\n")
	h.refresh()
	h.standing = nil
	return h
}

func pickOne[T any](h *folderHistory, choices []T) T { return choices[h.random.IntN(len(choices))] }

func (h *folderHistory) files() []modelFile {
	return slices.SortedFunc(maps.Values(h.present), modelFile.compare)
}

func (h *folderHistory) write(name, bytes string) {
	h.Logf("write %s: %q", name, bytes)
	h.m.write(name, bytes)
	h.present[name] = modelFile{name, bytes, h.m.clock}
}

// longer adds some rows. There are so few ids and values that files often share rows, or start alike.
func (h *folderHistory) longer(bytes string) string {
	for range 1 + h.random.IntN(2) {
		if id := fmt.Sprint(1+h.random.IntN(6), ","); !strings.Contains(bytes, "\n"+id) {
			bytes += id + pickOne(h, []string{"xa", "xb"}) + "\n"
		}
	}
	return bytes
}

// whole returns a name, and all that was last sent under it.
func (h *folderHistory) whole() (name, bytes string) {
	name = pickOne(h, modelNames)
	if h.sent[name] == nil {
		h.sent[name] = []string{h.longer(modelHeader)}
	}
	return name, h.sent[name][len(h.sent[name])-1]
}

func (h *folderHistory) send(name, bytes string) {
	h.sent[name] = append(h.sent[name], bytes)
	h.write(name, bytes)
}

func (h *folderHistory) overwrite() { h.send(pickOne(h, modelNames), h.longer(modelHeader)) }

func (h *folderHistory) sendAgain() { h.write(h.whole()) }

func (h *folderHistory) grow() {
	name, bytes := h.whole()
	h.send(name, h.longer(bytes))
}

func (h *folderHistory) sendEarlier() {
	name, _ := h.whole()
	h.send(name, pickOne(h, h.sent[name]))
}

// uploadHalf stops after a line, or in the middle of a value.
func (h *folderHistory) uploadHalf() {
	name, bytes := h.whole()
	var ends []int
	for at, character := range bytes {
		if character == '\n' || character == 'x' {
			ends = append(ends, at+1)
		}
	}
	h.write(name, bytes[:pickOne(h, ends)])
}

func (h *folderHistory) touch() {
	if file, ok := h.present[pickOne(h, modelNames)]; ok {
		h.write(file.name, file.bytes)
	}
}

func (h *folderHistory) move() {
	from, to := pickOne(h, modelNames), pickOne(h, modelNames)
	file, ok := h.present[from]
	if !ok || from == to {
		return
	}
	h.Logf("rename %s to %s", from, to)
	h.m.rename(from, to)
	file.name = to
	h.present[to], h.sent[to] = file, slices.Clone(h.sent[from])
	delete(h.present, from)
}

func (h *folderHistory) delete() {
	if file, ok := h.present[pickOne(h, modelNames)]; ok {
		h.Logf("delete %s", file.name)
		h.m.remove(file.name)
		delete(h.present, file.name)
	}
}

func (h *folderHistory) check() {
	h.Helper()
	h.m.has(`select concat_ws(',', id, v, _rowmill_file) collate "C" from s.d d where to_jsonb(d) ->> '_rowmill_valid_to' is null order by 1`, h.model.table()...)
}

// applied has the model take the step of a batch.
func (h *folderHistory) applied(what string, o refresh.Outcome, step func(*folderModel, int64, []modelFile)) {
	h.Logf("%s: batch %d changed %d rows", what, o.Batch, o.Changed())
	before := h.model.clone()
	h.lastBatch = o.Batch
	step(&h.model, o.Batch, h.files())
	h.check()
	if o.Changed() > 0 {
		h.standing = append(h.standing, folderBatch{id: o.Batch, before: before, after: h.model.clone(), isRefresh: what == "refresh"})
	}
	for i := range h.undone {
		h.undone[i].isFresh = false
	}
}

func (h *folderHistory) refresh() { h.applied("refresh", h.m.refresh(), (*folderModel).refresh) }

func (h *folderHistory) seldom() { pickOne(h, []func(){h.full, h.repair, h.reconcile, h.mendEdit})() }

func (h *folderHistory) full() {
	h.applied("full", h.m.force(), (*folderModel).full)
}

func (h *folderHistory) repair() {
	h.applied("repair", h.m.do(refresh.KindRepair), (*folderModel).repair)
	if report := h.m.verify(); report.Differs() {
		h.Fatalf("after a repair, verify reports %+v", report)
	}
}

// reconcile leaves a table alone that only gains rows, even after a revert.
func (h *folderHistory) reconcile() {
	if h.model.strategy == addNew || h.model.strategy == newestOnly {
		h.applied("reconcile", h.m.do(refresh.KindReconcile), func(*folderModel, int64, []modelFile) {})
	}
}

// mendEdit changes a row of a file that is there by hand, and has a reconcile put it right.
func (h *folderHistory) mendEdit() {
	h.repair()
	table := h.model.table()
	var rows []string
	for _, file := range filesWith(h.files(), h.model.isCompared) {
		rows = append(rows, slices.DeleteFunc(file.rows(), func(row string) bool { return !slices.Contains(table, row) })...)
	}
	// A table that is emptied puts the cursor in doubt.
	if len(rows) == 0 || len(table) < 2 {
		return
	}
	edit := fmt.Sprintf(`update s.d set v = 'by hand' where ctid = (select ctid from s.d d where concat_ws(',', id, v, _rowmill_file) = '%s'
		and to_jsonb(d) ->> '_rowmill_valid_to' is null order by _rowmill_batch desc limit 1)`, pickOne(h, rows))
	h.Log(edit)
	h.m.warehouse.Exec(edit)
	h.lastBatch = h.m.do(refresh.KindReconcile).Batch
	h.check()
	// The model does not have the edit, which a revert would put back.
	h.standing, h.undone = nil, nil
}

// revert takes back the last batch or, under add-new-by-key, an earlier one whose files are still as it read them.
func (h *folderHistory) revert() {
	if len(h.standing) == 0 {
		return
	}
	at := len(h.standing) - 1
	if h.model.strategy == addNew && h.random.IntN(3) == 0 {
		at = h.random.IntN(len(h.standing))
	}
	b, isLast := h.standing[at], at == len(h.standing)-1
	if !isLast && slices.ContainsFunc(h.model.versions, func(v fileVersion) bool { return v.batch == b.id && !h.model.holds(v) }) {
		return
	}
	rewinds := isLast && !b.wasReplayed && maps.Equal(b.before.reverted, h.model.reverted) && h.random.IntN(4) == 0
	err := h.m.revert(b.id, refresh.RevertOptions{Rewind: rewinds})
	h.Logf("revert %d, rewind %t: %v", b.id, rewinds, err)
	if err != nil && (!isLast || rewinds) {
		h.m.refused(err, "cannot be reverted")
		return
	}
	h.m.must(err)
	h.standing = slices.Delete(h.standing, at, at+1)
	if rewinds {
		h.model = b.before.clone()
		h.undone = slices.DeleteFunc(h.undone, func(other folderBatch) bool { return other.id > b.id })
	} else {
		h.model.reverted[b.id], h.model.rows, b.isFresh = true, slices.Clone(b.before.rows), true
		h.undone = append(h.undone, b)
	}
	h.check()
}

// replay applies the batch again that was reverted last. Under add-new-by-key it tries any, and the table must be right unless that is refused.
func (h *folderHistory) replay() {
	if len(h.undone) == 0 {
		return
	}
	at := len(h.undone) - 1
	if h.model.strategy == addNew {
		at = h.random.IntN(len(h.undone))
	}
	b := h.undone[at]
	if !b.isRefresh || h.model.strategy != addNew && (!b.isFresh || !slices.Equal(b.before.rows, h.model.rows)) {
		return
	}
	err := h.m.replay(b.id)
	h.Logf("replay %d: %v", b.id, err)
	if err != nil && (b.id != h.lastBatch || at < len(h.undone)-1) {
		h.m.refused(err, "cannot be replayed")
		return
	}
	h.m.must(err)
	delete(h.model.reverted, b.id)
	// A batch that is reverted now may have replaced the same versions meanwhile.
	for i, v := range b.after.versions {
		if v.replacedBy == b.id {
			h.model.versions[i].replacedBy = b.id
		}
	}
	h.model.rows, b.wasReplayed = slices.Clone(b.after.rows), true
	h.standing, h.undone = append(h.standing, b), slices.Delete(h.undone, at, at+1)
	h.check()
}
