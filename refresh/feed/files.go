package feed

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/manifest"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// The feeds of files are MirroredFiles, NewFiles, AllFiles and LoadedFiles. This file has what they share.
//
// A dataset's manifest records each version of each file that it has read; see package manifest. A digest is a hash of
// a file's bytes. A file is settled once it has not changed for settle_lag, and only then is it read. A column is
// respelled when it becomes text after it had another type: the table then has 2024-03-25 in older rows where their
// files have 25.03.2024.

// FilesPosition is the part of a Position that is about files. If a Position has none, the dataset's manifest is not
// valid. The Position's cursor is the name of the last file read.
type FilesPosition struct {
	// Definition is the hashDefinition of the config with which the files were read. It is set only if they were all
	// read with the same one.
	Definition string `json:"definition,omitempty"`
	// Latest is the batch of the last refresh, if that read any file. "newest-only" uses it to tell which files its
	// table has.
	Latest int64 `json:"latest,omitempty"`
	// Respelled names the columns that became text, and whose earlier values may be spelled as Postgres does and not as their files do.
	Respelled []string `json:"respelled,omitempty"`
}

// Respelled returns FilesPosition.Respelled, or nil if the dataset has read no files.
func (p Position) Respelled() []string {
	if p.Files == nil {
		return nil
	}
	return p.Files.Respelled
}

// WithoutReload returns the position to store when a batch that read every file is reverted. before is the position
// before that batch.
func (p Position) WithoutReload(before Position) Position {
	if p.Files == nil || before.Files == nil {
		return p
	}
	p.Files = &FilesPosition{Latest: p.Files.Latest, Respelled: before.Files.Respelled}
	return p
}

// sampledFiles is how many files a preview reads.
const sampledFiles = 20

func (in Input) manifest() manifest.Manifest {
	return manifest.Manifest{Conn: in.Conn, Dataset: in.Dataset.Name}
}

func (in Input) filesQuery(files []drivers.File) drivers.Query {
	query := newQuery(in, !in.Begun)
	query.OnlyFiles = append([]drivers.File{}, files...)
	return query
}

// readFiles starts reading some files. It returns them with their digests.
func (in Input) readFiles(files []drivers.File) (rows.Result, []drivers.File, error) {
	if in.Session.Samples {
		files = files[:min(len(files), sampledFiles)]
	}
	if err := in.checkEachFile(files); err != nil {
		return rows.Result{}, nil, err
	}
	result, err := in.read(in.filesQuery(files))
	if err != nil {
		return rows.Result{}, nil, err
	}
	files = slices.Clone(files)
	for i, file := range files {
		if files[i].Digest, err = in.Session.digestFile(file, file.Size); err != nil {
			return rows.Result{}, nil, err
		}
	}
	return result, files, nil
}

// checkEachFile fails if one of the files seems to have a masked or skipped column under another name, by which its
// values would be loaded in the clear.
func (in Input) checkEachFile(files []drivers.File) error {
	policy := in.privacy()
	if !policy.HidesAny() {
		return nil
	}
	outlines, err := in.outlineFiles(files)
	if err != nil {
		return err
	}
	columns := make([][]drivers.Column, len(outlines))
	for i, outline := range outlines {
		columns[i] = outline.Columns
	}
	if at, err := policy.CheckEach(columns); err != nil {
		return fmt.Errorf("file %q: %w", files[at].Name, err)
	}
	return nil
}

// thisBatch returns the batch's id. A dry run has none, and gets a number that is above every batch that has written
// rows.
func (in Input) thisBatch() int64 {
	if in.Batch == 0 {
		return math.MaxInt64
	}
	return in.Batch
}

var (
	fileColumn  = drivers.Column{Name: drivers.FileColumn, Type: pgcopy.Text}
	batchColumn = drivers.Column{Name: table.BatchColumn, Type: pgcopy.Int8}
)

// amongFiles returns the range of the rows that came from files with these names. If firstBatch is set, a name covers
// only the rows of that batch and of later ones.
func amongFiles(names []string, firstBatch func(name string) int64) *Among {
	columns := []drivers.Column{fileColumn}
	if firstBatch != nil {
		columns = append(columns, batchColumn)
	}
	var values pgcopy.Buffer
	for _, name := range names {
		values.StartRow(len(columns))
		values.String(name)
		if firstBatch != nil {
			values.Int8(firstBatch(name))
		}
		values.EndRow()
	}
	return &Among{Values: rows.Result{Columns: columns, Rows: rows.Of(&values)}}
}

func namesOf(files []drivers.File) []string {
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = file.Name
	}
	return names
}

// errNoFile is the error for a batch that finds no file, and would otherwise empty the table.
func errNoFile(in Input) error {
	return &SourceError{in.Dataset.Source, fmt.Errorf("no file matches %q, so nothing was changed", in.Dataset.Files)}
}

// errNotFileSource is the error for a source that is not a store of files.
var errNotFileSource = errors.New("it has no files")

func (s *Session) withFiles(do func(drivers.FileSession) error) error {
	if err := s.connect(); err != nil {
		return err
	}
	return s.call(func() error {
		files, ok := s.session.(drivers.FileSession)
		if !ok {
			return errNotFileSource
		}
		return do(files)
	})
}

func (s *Session) listFiles(selection drivers.Selection, earlier *drivers.File) (listed []drivers.File, err error) {
	err = s.withFiles(func(files drivers.FileSession) error {
		listed, err = files.ListFiles(s.ctx, selection, earlier)
		return err
	})
	return listed, err
}

func (s *Session) digestFile(file drivers.File, length int64) (digest string, err error) {
	err = s.withFiles(func(files drivers.FileSession) error {
		digest, err = files.DigestFile(s.ctx, file, length)
		return err
	})
	return digest, err
}

func (in Input) outlineFiles(files []drivers.File) (outlines []drivers.FileOutline, err error) {
	query := in.privacy().Restrict(in.filesQuery(files))
	err = in.Session.withFiles(func(session drivers.FileSession) error {
		outlines, err = session.OutlineFiles(in.Session.ctx, query)
		return err
	})
	return outlines, err
}
