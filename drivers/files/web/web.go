// Package web reads single files from an HTTP source, which has no listing.
package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/files"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
)

// maxSize ends a download that has no end.
const maxSize = 64 << 30

// Check finds what is wrong with a selection of files.
func Check(c *client.Client, selection drivers.Selection) error {
	if err := files.Check(selection); err != nil {
		return err
	}
	if strings.ContainsAny(nameOf(selection.Files), "*[{") {
		return &drivers.SettingError{Key: "files", Err: errors.New("HTTP cannot list a folder, so name one file, without wildcards")}
	}
	if _, err := c.Below(selection.Files); err != nil {
		return &drivers.SettingError{Key: "files", Err: err}
	}
	return nil
}

// nameOf leaves out the query, which may hold a token.
func nameOf(path string) string {
	name, _, _ := strings.Cut(path, "?")
	return name
}

// NewStore returns the store of the files below a client's URL.
func NewStore(c *client.Client) files.Store { return &store{client: c, paths: map[string]string{}} }

type store struct {
	client    *client.Client
	downloads files.Downloads
	// paths has the path and query from which each listed file came.
	paths map[string]string
}

// List downloads the file, unless the server says that it is still as it was found earlier.
func (s *store) List(ctx context.Context, pattern files.Pattern, earlier *drivers.File, visit func(drivers.File) error) error {
	name := nameOf(pattern.Text)
	s.paths[name] = pattern.Text
	if earlier != nil && earlier.Name != name {
		earlier = nil
	}
	file, err := s.download(ctx, name, earlier)
	if _, missing := errors.AsType[client.NotFoundError](err); missing {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return visit(file)
}

// Open downloads the file if List had no need to.
func (s *store) Open(ctx context.Context, listed drivers.File) (files.Content, error) {
	if content := s.downloads.Find(listed); content != nil {
		return content, nil
	}
	file, err := s.download(ctx, listed.Name, nil)
	if err != nil {
		return nil, err
	}
	if file.Digest != listed.Digest {
		return nil, files.ErrChanged
	}
	content := s.downloads.Find(file)
	s.downloads.Keep(listed, io.NewSectionReader(content, 0, file.Size))
	return content, nil
}

func (s *store) download(ctx context.Context, name string, earlier *drivers.File) (drivers.File, error) {
	address, err := s.client.Below(s.paths[name])
	if err != nil {
		return drivers.File{}, err
	}
	var section *io.SectionReader
	request := &client.Request{Method: http.MethodGet, URL: address, Header: http.Header{"Accept": {"*/*"}}, Save: func(body io.Reader) (err error) {
		section, err = s.downloads.Add(ctx, maxSize, func(w io.Writer) error {
			_, err := io.Copy(w, body)
			return err
		})
		if errors.Is(err, files.ErrChanged) {
			return fmt.Errorf("it is larger than the limit of %d GiB", maxSize>>30)
		}
		return err
	}}
	if strings.HasSuffix(strings.ToLower(name), ".gz") {
		// Some servers declare such a file's compression as that of the transfer, which would then be undone too early.
		request.Header.Set("Accept-Encoding", "identity")
	}
	// What the server said of one address does not hold for another.
	place := strconv.FormatUint(xxh3.HashString(address.String()), 16)
	if earlier != nil {
		if was, isHere := parseVersion(earlier.Version, place); isHere && was.header != "" {
			request.Header.Set(was.header, was.value)
		}
	}
	reply, err := s.client.Do(ctx, request, new(bytes.Buffer))
	switch {
	case err != nil:
		return drivers.File{}, s.client.Secrets.Hide(err)
	case reply.Status == http.StatusNotModified && earlier != nil:
		return *earlier, nil
	case section == nil:
		return drivers.File{}, fmt.Errorf("the server answered %d %s, and sent no file", reply.Status, http.StatusText(reply.Status))
	}

	digest, err := files.Digest(ctx, section, section.Size())
	if err != nil {
		return drivers.File{}, err
	}
	file := files.Describe(name, section.Size(), modified(reply.Header), conditionOf(reply.Header).version(place, digest))
	file.Digest = digest
	if earlier != nil && earlier.Digest == file.Digest {
		file.Modified = earlier.Modified
	}
	s.downloads.Keep(file, section)
	return file, nil
}

func (s *store) Close() error { return s.downloads.Close() }
