package refresh_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAFileIsNotRotatedIntoTheFolderBesideItsOwn(t *testing.T) {
	m := newFileMill(t, addNew)
	m.put("north/sales.csv", "1,a")
	m.put("south/sales.csv", "2,b")
	m.refresh()
	m.put("north/sales.csv", "3,c")
	m.put("south/sales.csv", "1,a", "4,d")
	m.refresh()
	m.hasIDs("1 1 2 3 4")
}

func TestTheRowsThatARevertPutsBackOutlastAnotherFileOfTheirName(t *testing.T) {
	rename := func(m *fileMill, from, to string) {
		m.must(os.Rename(filepath.Join(m.folder, from), filepath.Join(m.folder, to)))
	}
	for name, change := range map[string]func(*fileMill){
		"it grows": func(m *fileMill) { m.put("log.csv", "2,b", "3,c") },
		"it is rotated": func(m *fileMill) {
			m.put("log.1.csv", "2,b")
			m.put("log.csv", "3,c")
		},
		"both are renamed": func(m *fileMill) {
			rename(m, "log.1.csv", "log.2.csv")
			rename(m, "log.csv", "log.1.csv")
			m.put("log.csv", "3,c")
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newFileMill(t, addNew)
			m.put("log.csv", "1,a")
			m.refresh()
			rename(m, "log.csv", "log.1.csv")
			m.put("log.csv", "2,b")
			m.reverts(m.refresh().Batch)
			change(m)
			m.refresh()
			m.hasIDs("1 2 3")
		})
	}
}

func TestTheRowsOfAReplayedFileOutlastALaterRevert(t *testing.T) {
	m := newFileMill(t, addNew)
	m.put("a.csv", "1,a")
	m.refresh()
	m.put("a.csv", "2,b")
	second := m.refresh().Batch
	m.reverts(second)
	m.put("a.csv", "3,c")
	m.reverts(m.refresh().Batch)
	m.must(m.replay(second))
	m.put("a.csv", "1,a", "4,d")
	m.refresh()
	m.hasIDs("1 1 2 4")
}

func TestAFileThatIsRotatedIntoAnotherFolderHasItsRowsOnce(t *testing.T) {
	m := newFileMill(t, addNew)
	m.put("in/log.csv", "1,a")
	m.refresh()
	m.put("old/log.1.csv", "1,a", "2,b")
	m.put("in/log.csv", "3,c")
	m.refresh()
	m.hasIDs("1 2 3")
}

func TestAFileThatWasSentAgainHasItsRowsOnceAfterARevert(t *testing.T) {
	m := newFileMill(t, addNew)
	m.put("a.csv", "1,a", "2,b")
	m.refresh()
	m.put("a.csv", "1,a")
	m.refresh()
	m.put("a.csv", "1,a", "2,b", "3,c")
	m.reverts(m.refresh().Batch)
	m.put("a.csv", "1,a", "2,b", "3,c", "4,d")
	m.refresh()
	m.hasIDs("1 2 3 4")
}
