package fileformat

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/infer"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// findTotals returns the line of a last row that looks like totals, or zero.
// Without a label, such a row must have a gap that no other row has, and its sums must add up. To check them takes another pass.
func findTotals(ctx context.Context, table *tabular.Table) (line int64, err error) {
	if table.TotalsLine > 0 || table.GapLine == 0 || table.Rows < 3 {
		return table.TotalsLine, nil
	}
	columns, err := sumColumns(ctx, table)
	if err != nil {
		return 0, err
	}
	var filled, totals int
	for i, column := range columns {
		if column.endsFilled {
			filled++
		}
		// Ids such as 1, 2 and 3 add up by chance.
		if column.endsInTotal() && (i > 0 || column.last != column.previous+1) {
			totals++
		}
	}
	if totals > 0 && (totals == filled || !columns[0].endsFilled) {
		return table.GapLine, nil
	}
	return 0, nil
}

// columnSum adds up the amounts of a column. Any other value counts as zero.
type columnSum struct {
	// above is the sum of the rows above the last, and addends counts those that are not zero.
	above   float64
	addends int
	// last is the last row's amount, and previous that of the row before it.
	last, previous float64
	// endsFilled says that the last row has a value.
	endsFilled bool
}

func (c *columnSum) add(text []byte, decimalMark byte) {
	if c.last != 0 {
		c.above += c.last
		c.addends++
	}
	c.previous, c.last, c.endsFilled = c.last, infer.Amount(text, decimalMark), len(text) > 0
}

func (c *columnSum) endsInTotal() bool {
	// The rows may have been rounded after their total was taken.
	const rounding = 1e-4
	return c.addends > 1 && c.last != 0 && math.Abs(c.above-c.last) <= rounding*math.Abs(c.last)
}

func sumColumns(ctx context.Context, table *tabular.Table) ([]columnSum, error) {
	reader, err := table.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	encoders := make([]tabular.Encoder, len(table.Columns))
	for i := range encoders {
		encoders[i], _ = reader.Encoder(i, pgcopy.Text)
	}
	columns, decimalMark := make([]columnSum, len(encoders)), cmp.Or(character(table.Dialect.Decimal), '.')
	var field pgcopy.Buffer
	for {
		if _, err := reader.Next(); errors.Is(err, io.EOF) {
			return columns, nil
		} else if err != nil {
			return nil, err
		}
		for i, encode := range encoders {
			field.Reset()
			encode(&field)
			text, _ := pgcopy.Row(field.Data).At(0)
			columns[i].add(text, decimalMark)
		}
	}
}
