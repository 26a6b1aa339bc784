// Package httpapi reads JSON from HTTP APIs. Driver serves any API that a
// dataset's request, records and paging describe. A Preset serves one service
// from a query in its own language; the packages below this one each hold one.
package httpapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/files"
	"github.com/rowmill/rowmill/drivers/files/web"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
)

// Driver reads the API that a dataset's request describes.
var Driver = drivers.Driver{
	Name:    "http",
	Schemes: []string{"http", "https"},
	Open: func(settings drivers.Settings) (drivers.Source, error) {
		c, err := client.New(settings, nil)
		if err != nil {
			return nil, err
		}
		return &source{client: c, plan: planRequest, hasFiles: true}, nil
	},
}

// source is an API. Its sessions hold nothing but downloaded files, since HTTP keeps no state between reads.
type source struct {
	client *client.Client
	plan   func(*client.Client, drivers.Query) (Walk, error)
	// cursorTypes are the types of the keys that the service is known to have.
	cursorTypes map[string]drivers.CursorType
	// hasFiles says that a dataset may name a file in place of a request.
	hasFiles bool
}

type session struct{ *source }

func (s *source) Traits() drivers.Traits {
	return drivers.Traits{Unfiltered: true, Schemaless: true, Files: s.hasFiles}
}

func (s *source) Check(selection drivers.Selection) error {
	if selection.Files != "" {
		return web.Check(s.client, selection)
	}
	_, _, _, err := s.start(drivers.Query{Selection: selection, Vars: drivers.Vars{FirstRun: true}})
	if err == nil {
		_, _, _, err = s.start(drivers.Query{Selection: selection})
	}
	return s.client.Secrets.Hide(err)
}

func (s *source) Begin(context.Context) (drivers.Session, error) {
	if s.hasFiles {
		return withFiles{session{s}, files.NewSession(web.NewStore(s.client))}, nil
	}
	return session{s}, nil
}

func (s *source) Close() error {
	s.client.Close()
	return nil
}

// start plans a read as far as its first request.
func (s *source) start(query drivers.Query) (Walk, *client.Request, cursor, error) {
	cursor, err := s.cursor(query.Selection)
	if err != nil {
		return nil, nil, cursor, err
	}
	query.CursorType = cursor.kind
	if query.Vars, err = cursor.spellVars(query.Vars); err != nil {
		return nil, nil, cursor, err
	}
	if query.Paging.MaxPages < 0 {
		return nil, nil, cursor, Misuse("paging.max_pages", "must be positive")
	}
	walk, err := s.plan(s.client, query)
	if err != nil {
		return nil, nil, cursor, err
	}
	first, err := walk.First()
	return walk, first, cursor, err
}

func (s session) Describe(_ context.Context, query drivers.Query) (drivers.Shape, error) {
	cursor, err := s.cursor(query.Selection)
	if err != nil || query.Key == "" {
		return drivers.Shape{}, err
	}
	return drivers.Shape{Columns: []drivers.Column{{Name: query.Key, Type: keyTypes[cursor.kind]}}}, nil
}

func (s session) Read(ctx context.Context, query drivers.Query) (drivers.Rows, error) {
	rows, err := s.read(ctx, query)
	return rows, s.client.Secrets.Hide(err)
}

// Explain shows the first request, less the source's own headers and credentials.
func (s session) Explain(_ context.Context, query drivers.Query) (string, error) {
	_, first, _, err := s.start(query)
	if err != nil {
		return "", s.client.Secrets.Hide(err)
	}
	lines := []string{first.Method + " " + first.URL.String()}
	for _, name := range slices.Sorted(maps.Keys(first.Header)) {
		lines = append(lines, name+": "+first.Header.Get(name))
	}
	if first.Body != nil {
		lines = append(lines, "", string(first.Body))
	}
	return s.client.Secrets.Redact(strings.Join(lines, "\n")), nil
}

func (s session) Close() error { return nil }

// Misuse returns the error for a fault in one key of a definition.
func Misuse(key, format string, args ...any) error {
	return &drivers.SettingError{Key: key, Err: fmt.Errorf(format, args...)}
}

// inKey attributes an error to a key of the definition, unless it names one already.
func inKey(key string, err error) error {
	if _, named := errors.AsType[*drivers.SettingError](err); named || err == nil {
		return err
	}
	return &drivers.SettingError{Key: key, Err: err}
}
