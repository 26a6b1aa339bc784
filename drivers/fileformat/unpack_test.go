package fileformat_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func gzipped(content string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(io.WriteString(w, content))
	must(0, w.Close())
	return out.String()
}

func zstandard(content string) string {
	return string(must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))).EncodeAll([]byte(content), nil))
}

// zipped takes names and contents in turn.
func zipped(entries ...string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for i := 0; i < len(entries); i += 2 {
		must(io.WriteString(must(w.Create(entries[i])), entries[i+1]))
	}
	must(0, w.Close())
	return out.String()
}

// streamed hides that a file can be read in any order.
func streamed(f fileformat.File) fileformat.File {
	open := f.Open
	f.Open = func(ctx context.Context) (io.ReadCloser, error) { return io.NopCloser(must(open(ctx))), nil }
	return f
}

func TestCompressedFilesAreUnpacked(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{
		"a.csv.gz":      gzipped(cleanCSV),
		"joined.csv.GZ": gzipped(cleanCSV[:30]) + gzipped(cleanCSV[30:]),
		"a.csv.zst":     zstandard(cleanCSV),
		"a.zip":         zipped("README.txt", "Hello, you", "in/", "", "../../in/a.csv", cleanCSV, "__MACOSX/in/._a.csv", "\x00", "logo.png", "\x89"),
		"gzip.zip":      zipped("a.csv.gz", gzipped(cleanCSV)),
		"a.zip.gz":      gzipped(zipped("a.csv", cleanCSV)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if !fileformat.Recognizes(name) {
				t.Error("the name is not recognized")
			}
			wantTable(t, cleanTable, options{}, file(name, content))
			wantTable(t, cleanTable, options{}, streamed(file(name, content)))
		})
	}
}

func TestEachFileOfAnArchiveIsAPart(t *testing.T) {
	t.Parallel()
	archive := file("a.zip", zipped("one.csv", "n\n1\n2,3", "two.jsonl", `{"n": 4, "s": "x"}`))
	got := wantTable(t, lines("n bigint|s text", "1|NULL", "!2|!NULL", `4|"x"`), options{}, archive)
	wantWords(t, got.bad[0].Reason, `"a.zip/one.csv", line 3`)
	wantTable(t, "n bigint|s text\n4|\"x\"", options{Type: fileformat.JSONLines}, archive)

	untyped := file("a.zip", zipped("export.dat", "n\n1"))
	_ = wantError(t, options{}, untyped, "format.type")
	wantTable(t, "n bigint\n1", options{Type: fileformat.CSV}, untyped)
	_ = wantError(t, options{}, file("a.zip", zipped("b.zip", zipped("c.csv", "n\n1"))), "another archive")
}

func TestAFileThatIsCutAnywhereIsAnError(t *testing.T) {
	t.Parallel()
	const jsonLines = "{\"n\": 1}\n{\"n\": 2}\n"
	for name, content := range map[string]string{
		"a.csv.gz": gzipped(cleanCSV), "a.csv.zst": zstandard(cleanCSV), "a.jsonl.gz": gzipped(jsonLines), "a.json.gz": gzipped(jsonLines), "a.zip": zipped("a.csv", cleanCSV),
	} {
		for size := range len(content) {
			if err := wantError(t, options{}, file(name, content[:size]), "cut short"); errors.Is(err, io.EOF) || drivers.IsRetryable(err) {
				t.Errorf("%v passes for something else", err)
			}
		}
	}
}

func TestADamagedArchiveIsAnError(t *testing.T) {
	t.Parallel()
	archive := []byte(zipped("a.csv", cleanCSV))
	const checksumInDirectory = 16
	archive[bytes.Index(archive, []byte("PK\x01\x02"))+checksumInDirectory]++
	_ = wantError(t, options{}, file("a.zip", string(archive)), "damaged")
	_ = wantError(t, options{}, file("a.csv.gz", cleanCSV), "not gzip")
}

func TestInflationIsLimited(t *testing.T) {
	t.Parallel()
	row := strings.Repeat("x", 1023) + "\n"
	megabyte := zstandard(strings.Repeat(row, 1024))
	_ = wantError(t, options{}, file("a.csv.zst", strings.Repeat(megabyte, 100_000)), "format.max_inflation")

	survey, err := fileformat.NewSurvey(t.Context(), file("a.csv.zst", strings.Repeat(megabyte, 80)), options{MaxInflation: 100_000})
	if err != nil || survey.Rows() != 80*1024-1 {
		t.Errorf("got error %v, or the wrong count", err)
	}

	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	must(w.CreateRaw(&zip.FileHeader{Name: "a.csv", Method: zip.Deflate, UncompressedSize64: 1 << 30}))
	must(0, w.Close())
	_ = wantError(t, options{}, file("a.zip", archive.String()), "format.max_inflation")
	_ = wantError(t, options{}, file("a.xlsx", archive.String()), "format.max_inflation")
}

func TestTheLengthOfARowIsLimited(t *testing.T) {
	t.Parallel()
	tooLong := strings.Repeat("x", 17<<20)
	for name, start := range map[string]string{"a.csv": "s\n", "quoted.csv": "s\n\"\n", "a.jsonl": "{}\n{\"s\": \"", "a.json": "[\n{\"s\": \""} {
		_ = wantError(t, options{}, file(name, start+tooLong), "16 MiB", "line ")
	}
	long := tooLong[:1<<20]
	wantTable(t, "s text|n bigint\n\""+long+"\"|1", options{}, file("a.csv", "s;n\n"+long+";1"))
}

func TestACancelledContextStopsBothPasses(t *testing.T) {
	t.Parallel()
	got := wantTable(t, cleanTable, options{}, file("a.csv", cleanCSV))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, surveyErr := fileformat.NewSurvey(ctx, file("a.csv.gz", gzipped(cleanCSV)), options{})
	_, _, readErr := render(fileformat.Read(ctx, nil, "file", got.surveys...))
	if !errors.Is(surveyErr, context.Canceled) || !errors.Is(readErr, context.Canceled) {
		t.Errorf("got %v and %v", surveyErr, readErr)
	}
}

func TestAFileThatChangesBetweenThePassesIsAnError(t *testing.T) {
	t.Parallel()
	content := []byte("n\n100\n")
	got := wantTable(t, "n bigint\n100", options{}, fileformat.InMemory("a.csv", content))
	copy(content, "n\n1\n2\n")
	if _, _, err := render(fileformat.Read(t.Context(), nil, "file", got.surveys...)); !drivers.IsRetryable(err) {
		t.Errorf("got %v", err)
	}
}
