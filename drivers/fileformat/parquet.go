//go:build !lite

package fileformat

import "github.com/rowmill/rowmill/drivers/fileformat/internal/parquetfile"

var surveyParquet = parquetfile.Survey
