package files

import (
	"context"
	"errors"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
)

// NewSource returns a source that has nothing but files. Each of its sessions has a store of its own.
func NewSource(connect func(context.Context) (Store, error)) drivers.Source { return source{connect} }

type source struct {
	connect func(context.Context) (Store, error)
}

func (source) Traits() drivers.Traits {
	return drivers.Traits{Unfiltered: true, Schemaless: true, Files: true}
}

func (source) Check(selection drivers.Selection) error { return Check(selection) }

func (s source) Begin(ctx context.Context) (drivers.Session, error) {
	store, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	return NewSession(store), nil
}

func (source) Close() error { return nil }

// Check finds what is wrong with a selection of files.
func Check(selection drivers.Selection) error {
	if selection.Files == "" {
		return &drivers.SettingError{Key: "files", Err: errors.New(`the source has files, so the dataset needs a pattern such as files = "*.csv"`)}
	}
	if _, err := ParsePattern(selection.Files); err != nil {
		return &drivers.SettingError{Key: "files", Err: err}
	}
	return formatOf(selection).Check()
}

func formatOf(selection drivers.Selection) fileformat.Options {
	options, _ := selection.Format.(fileformat.Options)
	return options
}
