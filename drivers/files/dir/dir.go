// Package dir reads the files of a local folder.
package dir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/dsn"
	"github.com/rowmill/rowmill/drivers/files"
)

// Driver reads a folder such as dir:/data/in.
var Driver = drivers.Driver{Name: "dir", Schemes: []string{"dir"}, Open: open}

func open(settings drivers.Settings) (drivers.Source, error) {
	if err := settings.RefuseUnused(); err != nil {
		return nil, err
	}
	_, path, _ := strings.Cut(settings.URL, ":")
	path = dsn.Unescape(strings.TrimPrefix(path, "//"))
	switch {
	case path == "":
		return nil, &drivers.SettingError{Key: "url", Err: errors.New(`must name a folder, as in "dir:/data/in"`)}
	case settings.Password != "":
		return nil, &drivers.SettingError{Key: "password", Err: errors.New("has no effect on a folder")}
	case settings.Dial != nil:
		return nil, &drivers.SettingError{Key: "ssh", Err: errors.New("has no effect on a local folder; for one on another machine, use sftp://")}
	}
	path = drivers.Resolve(settings.Dir, path)
	return files.NewSource(func(context.Context) (files.Store, error) {
		root, err := os.OpenRoot(path)
		if err != nil {
			return nil, fmt.Errorf("cannot open the folder: %w", err)
		}
		return store{root}, nil
	}), nil
}

// store reaches files through a root, so that a symbolic link cannot lead out of the folder.
type store struct{ *os.Root }

func (s store) ReadDir(name string) ([]fs.DirEntry, error) { return fs.ReadDir(s.FS(), name) }

func (s store) List(ctx context.Context, pattern files.Pattern, _ *drivers.File, visit func(drivers.File) error) error {
	return pattern.Walk(ctx, s, func(name string, info fs.FileInfo) error { return visit(describe(name, info)) })
}

func describe(name string, info fs.FileInfo) drivers.File {
	return files.Describe(name, info.Size(), info.ModTime(), version(info))
}

func (s store) Open(_ context.Context, listed drivers.File) (files.Content, error) {
	file, err := s.Root.Open(listed.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, files.ErrChanged
	}
	return content{file, listed}, err
}

type content struct {
	*os.File
	listed drivers.File
}

func (c content) Changed() bool {
	info, err := c.Stat()
	return err != nil || !describe(c.listed.Name, info).LooksLike(c.listed)
}
