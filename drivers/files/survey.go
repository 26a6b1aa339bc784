package files

import (
	"context"
	"errors"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
)

// A remote store answers several requests in the time of one. A survey takes a core, and some formats a good deal of memory.
const (
	downloadsAtOnce = 8
	surveysAtOnce   = 4
)

// A survey takes about half a kilobyte for each column, which is much when there are many small files. So files are surveyed
// a group at a time, and beyond so many columns only a large file's survey is kept. The others are made again when they are needed.
const (
	filesInGroup    = 128
	mostKeptColumns = 20_000
	largeFile       = 1 << 20
)

// surveyed is what the first pass finds in some files.
type surveyed struct {
	session *Session
	files   []drivers.File
	options fileformat.Options
	// kept has a survey or nil for each file, and keptColumns counts their columns.
	kept        []*fileformat.Survey
	keptColumns int
	// outlines are those of the files that have been surveyed so far, which are the first.
	outlines []drivers.FileOutline
	// fault is set once a file proves not to have had the same bytes at each pass. No row of these files can then be trusted.
	fault atomic.Pointer[error]
}

// survey fetches the files of a query, so that they can be surveyed.
func (s *Session) survey(ctx context.Context, query drivers.Query) (_ *surveyed, err error) {
	found := &surveyed{session: s, files: query.OnlyFiles, options: formatOf(query.Selection)}
	found.options.Private, found.options.NameColumn = query.HasPrivateValues(), drivers.FileColumn
	if found.files == nil {
		if found.files, err = s.ListFiles(ctx, query.Selection, nil); err != nil {
			return nil, err
		}
	}
	if last := s.surveyed; last != nil && slices.EqualFunc(last.files, found.files, isSameVersion) && reflect.DeepEqual(last.options, found.options) {
		return last, nil
	}

	err = inParallel(ctx, len(found.files), downloadsAtOnce, func(i int) error {
		_, err := s.DigestFile(ctx, found.files[i], found.files[i].Size)
		return err
	})
	if err != nil {
		return nil, err
	}
	found.kept = make([]*fileformat.Survey, len(found.files))
	s.surveyed = found
	return found, nil
}

// each calls visit with the surveys of all the files, a group at a time.
func (s *surveyed) each(ctx context.Context, visit func(...*fileformat.Survey) error) error {
	for first := 0; first < len(s.files); first += filesInGroup {
		surveys, err := s.group(ctx, first)
		if err != nil {
			return err
		}
		if err := visit(surveys...); err != nil {
			return err
		}
	}
	return nil
}

// group returns the surveys of the group that starts with a file.
func (s *surveyed) group(ctx context.Context, first int) ([]*fileformat.Survey, error) {
	surveys := slices.Clone(s.kept[first:min(first+filesInGroup, len(s.files))])
	err := inParallel(ctx, len(surveys), min(surveysAtOnce, runtime.GOMAXPROCS(0)), func(i int) (err error) {
		if surveys[i] == nil {
			surveys[i], err = fileformat.NewSurvey(ctx, s.input(s.files[first+i]), s.options)
		}
		return err
	})
	if err := s.blame(err); err != nil {
		return nil, err
	}
	if first == len(s.outlines) {
		for _, survey := range surveys {
			s.note(survey)
		}
	}
	return surveys, nil
}

// note takes the first survey of the next file.
func (s *surveyed) note(survey *fileformat.Survey) {
	at, columns := len(s.outlines), survey.Names()
	// Most files have the same columns as the one before, and can share them.
	if at > 0 && slices.Equal(columns, s.outlines[at-1].Columns) {
		columns = s.outlines[at-1].Columns
	}
	s.outlines = append(s.outlines, drivers.FileOutline{Columns: columns, OpenColumn: strings.Clone(survey.OpenColumn())})
	if s.keptColumns < mostKeptColumns || s.files[at].Size >= largeFile {
		s.kept[at] = survey
		s.keptColumns += max(len(columns), 1) * len(survey.Parts)
	}
}

func isSameVersion(a, b drivers.File) bool { return key(a) == key(b) }

// blame returns the change of a file in place of whatever came of reading it.
func (s *surveyed) blame(err error) error {
	if fault := s.fault.Load(); fault != nil {
		return *fault
	}
	return err
}

// input returns a file as package fileformat reads it.
func (s *surveyed) input(file drivers.File) fileformat.File {
	return fileformat.File{Name: file.Name, Size: file.Size, Open: func(ctx context.Context) (io.ReadCloser, error) {
		content, err := s.session.store.Open(ctx, file)
		if err != nil {
			return nil, err
		}
		reader := &whole{content: watched{ctx, content}}
		finish := func() error {
			err := inFile(file.Name, ErrChanged)
			if !reader.endedEarly.Load() {
				err = checkUnchanged(ctx, content, file, s.session.knownDigest(file))
			}
			if err != nil {
				s.fault.CompareAndSwap(nil, &err)
			}
			return content.Close()
		}
		return pass{io.NewSectionReader(reader, 0, file.Size), finish}, nil
	}}
}

// whole is content that is read only within its listed size, and so should fill every read. It notes a read that ends
// early, since a format's library may drop that error, and the file may have all its bytes again when it is checked.
type whole struct {
	content    io.ReaderAt
	endedEarly atomic.Bool
}

func (w *whole) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.content.ReadAt(p, offset)
	if n < len(p) && errors.Is(err, io.EOF) {
		w.endedEarly.Store(true)
	}
	return n, err
}

// checkUnchanged fails unless content still starts with the bytes that were hashed. It may have grown since.
func checkUnchanged(ctx context.Context, content Content, file drivers.File, digest string) error {
	if !content.Changed() {
		return nil
	}
	now, err := Digest(ctx, content, file.Size)
	if err == nil && now != digest {
		err = ErrChanged
	}
	return inFile(file.Name, err)
}

// pass is one reading of a file.
type pass struct {
	*io.SectionReader
	finish func() error
}

func (p pass) Close() error { return p.finish() }

// inParallel calls do for each number below count, until one call fails. A panic fails the read, and not the process.
func inParallel(ctx context.Context, count, atOnce int, do func(i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() (err error) {
			defer drivers.Recover(&err)
			return do(i)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
