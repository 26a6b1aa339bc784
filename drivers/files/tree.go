package files

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rowmill/rowmill/drivers"
)

// Tree is a store that has folders. Its names are relative to the source's URL.
type Tree interface {
	ReadDir(name string) ([]fs.DirEntry, error)
	// Stat follows symbolic links.
	Stat(name string) (fs.FileInfo, error)
}

// Walk calls visit with each regular file of a tree that the pattern matches. A wildcard does not follow a link to a folder.
// A folder that cannot be read is an error, since its files would otherwise seem to be gone.
func (p Pattern) Walk(ctx context.Context, tree Tree, visit func(name string, info fs.FileInfo) error) error {
	return doublestar.GlobWalk(walked{tree, ctx, p}, p.glob, func(name string, entry fs.DirEntry) error {
		info, err := entry.Info()
		if err == nil && info.Mode()&fs.ModeSymlink != 0 {
			info, err = tree.Stat(name)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case !info.Mode().IsRegular():
			return nil
		}
		return visit(name, info)
	}, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
}

// walked is a tree as a file system, without the names that a pattern hides.
type walked struct {
	Tree
	ctx     context.Context
	pattern Pattern
}

// Open is never called, since ReadDir and Stat serve a walk.
func (walked) Open(string) (fs.File, error) { return nil, errors.ErrUnsupported }

func (w walked) ReadDir(name string) ([]fs.DirEntry, error) {
	if err := w.ctx.Err(); err != nil {
		return nil, err
	}
	drivers.Pulse(w.ctx)
	entries, err := w.Tree.ReadDir(name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return w.pattern.hides(entry.Name()) }), err
}
