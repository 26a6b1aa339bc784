package refresh_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestAFileThatMakesRoomForTheNextIsNotLoadedTwice(t *testing.T) {
	m := newFileMill(t, addNew, `settle_lag = "1h"`)
	rename := func(from, to string) { m.must(os.Rename(filepath.Join(m.folder, from), filepath.Join(m.folder, to))) }
	const all = `select id, _rowmill_file from s.d order by 1, 2`
	m.put("a.csv", "0,overwritten")
	m.refresh()
	m.put("a.csv", "1,a", "2,same")
	m.refresh()
	rename("a.csv", "b.csv")
	m.put("a.csv", "2,same", "3,a")
	m.refresh()
	m.has(all, "0|a.csv", "1|b.csv", "2|a.csv", "2|b.csv", "3|a.csv")
	m.put("a.csv", "2,same", "3,a", "4,a")
	m.reads(3, 1, 0, 0)
	m.verifies()

	t.Log("each file moves on, and the next is still being written")
	rename("b.csv", "c.csv")
	rename("a.csv", "b.csv")
	m.writeAt("a.csv", "id,v\n5,", time.Now())
	m.refresh()
	m.put("a.csv", "5,a")
	m.reads(1, 1, 0, 0)
	m.has(all, "0|a.csv", "1|c.csv", "2|b.csv", "2|c.csv", "3|b.csv", "4|b.csv", "5|a.csv")
	m.verifies()
}
