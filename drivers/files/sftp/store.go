package sftp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/files"
)

type store struct {
	conn      *ssh.Client
	client    *sftp.Client
	folder    string
	downloads files.Downloads
}

// newStore takes the connection over.
func newStore(ctx context.Context, conn *ssh.Client, folder string) (_ files.Store, err error) {
	s := &store{conn: conn, folder: path.Clean(folder)}
	defer s.hangUpWith(ctx)()
	var info fs.FileInfo
	if s.client, err = sftp.NewClient(conn); err == nil {
		info, err = s.Stat(".")
	}
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is a file; name its folder in url, and the file in the dataset's files", s.folder)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("cannot open the folder: %w", err)
	}
	return s, nil
}

// hangUpWith ends the connection if the context ends before stop is called. That is the only way to interrupt a request.
func (s *store) hangUpWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { s.conn.Close() })
}

func (s *store) ReadDir(name string) ([]fs.DirEntry, error) {
	infos, err := s.client.ReadDir(path.Join(s.folder, name))
	entries := make([]fs.DirEntry, len(infos))
	for i, info := range infos {
		entries[i] = fs.FileInfoToDirEntry(info)
	}
	return entries, s.explain("list", name, err)
}

func (s *store) Stat(name string) (fs.FileInfo, error) {
	info, err := s.client.Stat(path.Join(s.folder, name))
	return info, s.explain("stat", name, err)
}

// explain adds the path to an error, which the server leaves out.
func (s *store) explain(operation, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: operation, Path: path.Join(s.folder, name), Err: classify(err)}
}

func classify(err error) error {
	if errors.Is(err, sftp.ErrSSHFxConnectionLost) || errors.Is(err, io.EOF) {
		return drivers.Retryable(err)
	}
	return err
}

func (s *store) List(ctx context.Context, pattern files.Pattern, _ *drivers.File, visit func(drivers.File) error) error {
	defer s.hangUpWith(ctx)()
	return pattern.Walk(ctx, s, func(name string, info fs.FileInfo) error { return visit(describe(name, info)) })
}

func describe(name string, info fs.FileInfo) drivers.File {
	return files.Describe(name, info.Size(), info.ModTime(), "")
}

func (s *store) Open(ctx context.Context, listed drivers.File) (files.Content, error) {
	return s.downloads.Open(ctx, listed, func(w io.Writer) error {
		defer s.hangUpWith(ctx)()
		return classify(s.download(listed, w))
	})
}

func (s *store) download(listed drivers.File, w io.Writer) error {
	file, err := s.client.Open(path.Join(s.folder, listed.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return files.ErrChanged
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteTo(w); err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && !describe(listed.Name, info).LooksLike(listed) {
		return files.ErrChanged
	}
	return err
}

func (s *store) Close() error {
	// The connection goes first, so that a silent server is not waited for.
	_, _ = s.conn.Close(), s.client.Close()
	return s.downloads.Close()
}
