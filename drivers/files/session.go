package files

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/rowmill/rowmill/drivers"
)

// MaxFiles is the most files that a pattern may match.
const MaxFiles = 500_000

// maxSize keeps the sum of the sizes of all those files from overflowing.
const maxSize = 16 << 40

// Session is a drivers.FileSession on a store, which it closes.
type Session struct {
	store Store

	mu sync.Mutex
	// digests are those of the whole files that have been hashed.
	digests map[drivers.File]string
	// surveyed is the last query's, since one is explained, described and read.
	surveyed *surveyed
}

// NewSession returns a session on a store.
func NewSession(store Store) *Session {
	return &Session{store: store, digests: map[drivers.File]string{}}
}

// Close implements drivers.Session.
func (s *Session) Close() error { return s.store.Close() }

// Describe returns a file as a store lists it.
func Describe(name string, size int64, modified time.Time, version string) drivers.File {
	return drivers.File{Name: name, Size: size, Modified: modified.Truncate(time.Microsecond).UTC(), Version: version}
}

// ListFiles implements drivers.FileSession.
func (s *Session) ListFiles(ctx context.Context, selection drivers.Selection, earlier *drivers.File) ([]drivers.File, error) {
	pattern, err := ParsePattern(selection.Files)
	if err != nil {
		return nil, err
	}
	listed, names := []drivers.File{}, map[string]bool{}
	err = s.store.List(ctx, pattern, earlier, func(file drivers.File) error {
		switch {
		case !utf8.ValidString(file.Name) || strings.ContainsRune(file.Name, 0):
			return fmt.Errorf("the name of the file %q is not UTF-8 text; rename it", file.Name)
		case file.Size < 0 || file.Size > maxSize:
			return fmt.Errorf("the file %q is listed with an impossible size", file.Name)
		case len(listed) == MaxFiles:
			return fmt.Errorf("more than %d files match %q; narrow the pattern, or move old files away", MaxFiles, selection.Files)
		case !names[file.Name]:
			names[file.Name] = true
			listed = append(listed, file)
		}
		return nil
	})
	slices.SortFunc(listed, drivers.CompareFiles)
	return listed, err
}

func inFile(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("file %q: %w", name, err)
}
