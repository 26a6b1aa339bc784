package strategy

import (
	"context"
	"errors"
	"slices"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/match"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
)

// maxExamples is how many rows of each kind a Report names. maxLabelColumns is how many columns it shows of a row that
// has no primary key.
const (
	maxExamples     = 20
	maxLabelColumns = 8
)

// Report is how a table differs from its source.
type Report struct {
	// Read is the number of rows read from the source, and Compared that of the table's rows that they were compared with.
	Read     int64 `json:"rows_read"`
	Compared int64 `json:"rows_compared"`
	// Extent says which of the source's rows were read. It is empty for all of them.
	Extent string `json:"extent,omitempty"`
	// Columns are those that were compared. Uncompared are the table's other columns, apart from rowmill's own.
	Columns    []string `json:"columns"`
	Uncompared []string `json:"uncompared_columns,omitempty"`

	// These are the differences that the strategy does not allow. Missing rows are only at the source, and Extra rows
	// only in the table. Different rows are in both, with other values. Doubled rows are extra copies in the table.
	Missing   Finding `json:"missing"`
	Extra     Finding `json:"extra"`
	Different Finding `json:"different"`
	Doubled   Finding `json:"doubled"`
	Allowed   Allowed `json:"allowed"`
}

// Allowed are the differences that a dataset's definition allows.
type Allowed struct {
	Extra     Finding `json:"extra"`
	Different Finding `json:"different"`
	// Reason says why those are allowed, if there are any.
	Reason string `json:"reason,omitempty"`
	// Rejected and Mended are the source's rows that on_bad_value keeps out, or changes.
	Rejected int64 `json:"rejected"`
	Mended   int64 `json:"mended"`
}

// Finding is the rows that differ in one way.
type Finding struct {
	Count int64 `json:"count"`
	// Examples name the first few, as in "id = 7".
	Examples []string `json:"examples"`
}

// NewReport returns a Report of no differences.
func NewReport() Report {
	none := Finding{Examples: []string{}}
	return Report{Columns: []string{}, Missing: none, Extra: none, Different: none, Doubled: none, Allowed: Allowed{Extra: none, Different: none}}
}

// Differs reports whether anything was found that the strategy does not allow.
func (r Report) Differs() bool {
	return r.Missing.Count+r.Extra.Count+r.Different.Count+r.Doubled.Count > 0
}

// Matches reports whether no difference was found, not even an allowed one.
func (r Report) Matches() bool {
	return !r.Differs() && r.Allowed.Extra.Count+r.Allowed.Different.Count+r.Allowed.Rejected+r.Allowed.Mended == 0
}

// Verify reports how the table differs from a part, and writes nothing. A repair would write the differences that are not allowed.
func Verify(ctx context.Context, s Strategy, t Target, part Part) (Report, error) {
	t, part, err := t.narrowed(ctx, part)
	if err != nil {
		return Report{}, err
	}
	c, err := s.Compare(ctx, t, part)
	if err != nil {
		return Report{}, err
	}
	report := NewReport()
	report.Compared, report.Extent, report.Columns = c.Same+c.Was.Len()+c.Removed.Len(), part.Extent, rows.Names(part.Columns)
	for _, column := range t.Table.Stored(slices.Concat(report.Columns, rows.Names(t.Layout.Own))...) {
		if !t.Table.Own(column.Name) {
			report.Uncompared = append(report.Uncompared, column.Name)
		}
	}

	positions, _ := rows.Positions(part.Columns, t.Layout.Identity())
	if len(t.Layout.PrimaryKey) == 0 {
		positions = rows.AllPositions(part.Columns[:min(len(part.Columns), maxLabelColumns)])
	}
	inTable := func(at table.CTIDs) rows.Result { return part.With(t.Table.ReadAt(ctx, firstFew(at), part.Columns)) }
	different, extra := &report.Different, &report.Extra
	if !c.Updates {
		different = &report.Allowed.Different
	}
	if !c.Removes {
		extra = &report.Allowed.Extra
	}
	var faults [4]error
	report.Missing, faults[0] = find(c.Added.Len(), part.With(c.Rows(&c.Added)), positions)
	*different, faults[1] = find(c.Became.Len(), part.With(c.Rows(&c.Became)), positions)
	*extra, faults[2] = find(c.Removed.Len(), inTable(ctids(c.Diff, &c.Removed)), positions)
	report.Doubled, faults[3] = find(c.DoubledCount, inTable(c.Doubled), positions)
	if report.Allowed.Extra.Count+report.Allowed.Different.Count > 0 {
		report.Allowed.Reason = c.Reason
	}
	return report, errors.Join(faults[:]...)
}

// find returns the Finding of count rows. It names the first few rows of result by their values at positions.
func find(count int64, result rows.Result, positions []int) (Finding, error) {
	finding := Finding{Count: count, Examples: []string{}}
	if count == 0 {
		return finding, nil
	}
	err := result.Rows.First(maxExamples).Each(func(row pgcopy.Row) error {
		finding.Examples = append(finding.Examples, rows.Label(result.Columns, row, positions))
		return nil
	})
	return finding, err
}

func firstFew(all table.CTIDs) table.CTIDs {
	return func(visit func(match.CTID) error) error {
		count := 0
		return all(func(ctid match.CTID) error {
			count++
			if count > maxExamples {
				return nil
			}
			return visit(ctid)
		})
	}
}
