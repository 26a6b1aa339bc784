//go:build lite

package fileformat

import (
	"context"
	"errors"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
)

func surveyParquet(context.Context, tabular.Input, tabular.Settings) (*tabular.Table, error) {
	return nil, errors.New(`this binary was built with the tag "lite", which leaves out Parquet; use the full build`)
}
