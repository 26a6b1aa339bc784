package files_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/files"
)

// rewritten is a store with one file, which is written again with the same bytes. One read finds it half written.
type rewritten struct {
	files.Store
	data []byte
	// shortRead is the number of that read, and reads counts them all.
	shortRead int64
	reads     atomic.Int64
}

func (r *rewritten) Open(context.Context, drivers.File) (files.Content, error) { return r, nil }
func (r *rewritten) Close() error                                              { return nil }
func (r *rewritten) Changed() bool                                             { return false }

func (r *rewritten) ReadAt(p []byte, offset int64) (int, error) {
	data := r.data
	if r.reads.Add(1) == r.shortRead {
		data = data[:offset+int64(len(p))/2]
	}
	return bytes.NewReader(data).ReadAt(p, offset)
}

func zipped(t *testing.T, members map[string]string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range members {
		member, err := archive.Create(name)
		must(t, err)
		_, err = io.WriteString(member, content)
		must(t, err)
	}
	must(t, archive.Close())
	return out.String()
}

func TestAnyReadThatEndsEarlyFailsAsAChangeOfTheFile(t *testing.T) {
	t.Parallel()
	const rowCount = 1000
	csv := "id\n" + strings.Repeat("12345\n", rowCount)
	var gzipped bytes.Buffer
	compressor := gzip.NewWriter(&gzipped)
	_, err := io.WriteString(compressor, csv)
	must(t, errors.Join(err, compressor.Close()))
	const relation = `<Relationships><Relationship Id="a" Target="%s" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/%s"/></Relationships>`
	workbook := zipped(t, map[string]string{
		"_rels/.rels":                fmt.Sprintf(relation, "xl/workbook.xml", "officeDocument"),
		"xl/_rels/workbook.xml.rels": fmt.Sprintf(relation, "sheet.xml", "worksheet"),
		"xl/workbook.xml":            `<workbook xmlns:r="r"><sheets><sheet name="a" sheetId="1" r:id="a"/></sheets></workbook>`,
		"xl/sheet.xml": `<worksheet><sheetData><row><c t="inlineStr"><is><t>id</t></is></c></row>` +
			strings.Repeat("<row><c><v>1</v></c></row>", rowCount) + "</sheetData></worksheet>",
	})

	for name, data := range map[string]string{
		"a.csv":    csv,
		"a.jsonl":  strings.Repeat(`{"id": 1}`+"\n", rowCount),
		"a.json":   "[" + strings.Repeat(`{"id": 1},`, rowCount-1) + `{"id": 1}]`,
		"a.csv.gz": gzipped.String(),
		"a.zip":    zipped(t, map[string]string{"a.csv": csv}),
		"a.xlsx":   workbook,
	} {
		t.Run(name, func(t *testing.T) {
			listed := []drivers.File{files.Describe(name, int64(len(data)), time.Time{}, "")}
			read := func(store *rewritten) ([]string, error) {
				return drain(place{T: t}.start(files.NewSession(store), listed))
			}
			whole := &rewritten{data: []byte(data)}
			if rows, err := read(whole); err != nil || len(rows) != rowCount {
				t.Fatalf("the whole file gave %d rows and %v", len(rows), err)
			}
			for i := range whole.reads.Load() {
				rows, err := read(&rewritten{data: whole.data, shortRead: i + 1})
				if !errors.Is(err, files.ErrChanged) || !drivers.IsRetryable(err) {
					t.Errorf("with read %d cut short, the file gave %d rows and %v", i+1, len(rows), err)
				}
			}
		})
	}
}
