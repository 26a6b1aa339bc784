package main

import (
	"errors"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
)

func TestBenchTimesAndChecks(t *testing.T) {
	testserver.SkipIfShort(t)
	ctx, dir := t.Context(), t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	rowmill := filepath.Join(dir, "rowmill")
	must(buildRowmill(ctx, rowmill, "lite"))
	tools, err := selectTools("rowmill,floor,in-place", []string{rowmill})
	must(err)
	cases, err := selectCases("replace-scattered")
	must(err)
	b := newBench(dir)
	defer b.close()
	b.rows, b.runs, b.timeout, b.tools, b.progress = 3000, 1, time.Minute, tools, t.Output()

	r, err := b.run(ctx, cases)
	must(errors.Join(err, r.fault()))
	if results := r.Cases[0].Results; len(results) != 3 || results[2].Mismatch+results[2].Error != "" || results[0].Floors == 0 || results[0].Median.WAL == 0 || results[0].Median.Reader.String() != "not blocked" {
		t.Errorf("figures are missing or wrong: %+v", results[0])
	}

	// Each tool does the floor's work and then spoils it.
	b.tools, b.progress = nil, io.Discard
	for name, damage := range map[string]string{
		"a lost row":     "delete from items where id = 7",
		"a doubled row":  "alter table items drop constraint items_pkey; insert into items select * from items where id = 7",
		"a microsecond":  "update items set created_at = created_at + '1 microsecond' where id = 7",
		"empty for NULL": "update items set note = '' where id = 10",
		"swapped values": "update items set quantity = 3 - quantity where id in (1, 2)",
		"a lost column":  "alter table items drop email",
		"no log":         "alter table items set unlogged",
	} {
		spoiler := *tools[1]
		spoiler.name, spoiler.command = name, func(j *job) ([]string, error) {
			load, err := tools[1].command(j)
			return shellScript(shellLine(load...) + "\n" + shellLine(j.tool.program, "-Xq", "-d", j.warehouse.URL, "-c", damage)), err
		}
		b.tools = append(b.tools, &spoiler)
	}
	r, err = b.run(ctx, cases)
	must(err)
	for _, result := range r.Cases[0].Results {
		if result.Mismatch == "" {
			t.Errorf("%s went unnoticed (error: %q)", result.Tool, result.Error)
		}
	}
	if r.fault() == nil {
		t.Error("wrong results did not fail the run")
	}
}
