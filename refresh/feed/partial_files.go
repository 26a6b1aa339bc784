package feed

import (
	"fmt"
	"slices"
	"time"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/rows"
)

// An upload may stall for longer than settle_lag, so that half of a file is read. The whole file usually corrects that
// later. The check here is for the harm that it would not correct.

// longestStall is how long a file must be unchanged before a last line without a line ending is taken to be complete.
const longestStall = time.Hour

// checkLastValues fails if a recent file ends in a value that may be cut short, and loading that value would do lasting
// harm. For example, the primary key 56 cut to 5 would overwrite row 5, and the date 2024-0 would turn its column into
// text.
//
// columns are those of the files' rows. primaryKey is nil unless a row overwrites another that has the same one.
func (in Input) checkLastValues(files []drivers.File, columns []drivers.Column, primaryKey []string) error {
	isRecent := func(file drivers.File) bool { return time.Since(file.Modified) < longestStall }
	hasOtherRows := in.Filled || len(files) > 1
	if in.Dataset.SettleLag == 0 || !hasOtherRows || !slices.ContainsFunc(files, isRecent) {
		return nil
	}
	outlines, err := in.outlineFiles(files)
	if err != nil {
		return err
	}
	// A key that only the transform makes is in no file.
	key, _ := rows.Positions(columns, primaryKey)
	for i, file := range files {
		if outlines[i].OpenColumn == "" || !isRecent(file) {
			continue
		}
		at, err := drivers.Find(columns, outlines[i].OpenColumn)
		if err != nil {
			// The rows do not have that column.
			continue
		}
		var effect string
		switch {
		case slices.Contains(key, at):
			effect = "is in the primary key"
		case respells(in.Columns, columns[at:at+1]):
			effect = "would become " + string(columns[at].Type)
		default:
			continue
		}
		return drivers.Retryable(fmt.Errorf(`file %q: its last line has no line ending, so it may be cut short in the column %q, which %s; `+
			`the file is read once it has a line ending or is an hour old, or at once with settle_lag = "0s"`, file.Name, columns[at].Name, effect))
	}
	return nil
}
