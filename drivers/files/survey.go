package files

import (
	"context"
	"io"
	"reflect"
	"runtime"
	"slices"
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

// surveyed is what the first pass found in some files.
type surveyed struct {
	files   []drivers.File
	options fileformat.Options
	surveys []*fileformat.Survey
	// fault is set once a file proves not to have had the same bytes at each pass. No row of these files can then be trusted.
	fault atomic.Pointer[error]
}

// survey fetches the files of a query, and finds their dialects and columns.
func (s *Session) survey(ctx context.Context, query drivers.Query) (_ *surveyed, err error) {
	found := &surveyed{files: query.OnlyFiles, options: formatOf(query.Selection)}
	found.options.Private, found.options.NameColumn = query.HasPrivateValues(), drivers.FileColumn
	if found.files == nil {
		if found.files, err = s.ListFiles(ctx, query.Selection, nil); err != nil {
			return nil, err
		}
	}
	if last := s.surveyed; last != nil && slices.EqualFunc(last.files, found.files, isSameVersion) && reflect.DeepEqual(last.options, found.options) {
		return last, nil
	}

	digests := make([]string, len(found.files))
	err = inParallel(ctx, len(found.files), downloadsAtOnce, func(i int) (err error) {
		digests[i], err = s.DigestFile(ctx, found.files[i], found.files[i].Size)
		return err
	})
	if err != nil {
		return nil, err
	}
	found.surveys = make([]*fileformat.Survey, len(found.files))
	err = inParallel(ctx, len(found.files), min(surveysAtOnce, runtime.GOMAXPROCS(0)), func(i int) (err error) {
		found.surveys[i], err = fileformat.NewSurvey(ctx, s.input(found, found.files[i], digests[i]), found.options)
		return err
	})
	if err := found.blame(err); err != nil {
		return nil, err
	}
	s.surveyed = found
	return found, nil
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
func (s *Session) input(found *surveyed, file drivers.File, digest string) fileformat.File {
	return fileformat.File{Name: file.Name, Size: file.Size, Open: func(ctx context.Context) (io.ReadCloser, error) {
		content, err := s.store.Open(ctx, file)
		if err != nil {
			return nil, err
		}
		finish := func() error {
			if err := checkUnchanged(ctx, content, file, digest); err != nil {
				found.fault.CompareAndSwap(nil, &err)
			}
			return content.Close()
		}
		return pass{io.NewSectionReader(watched{ctx, content}, 0, file.Size), finish}, nil
	}}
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
