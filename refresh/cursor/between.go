package cursor

import (
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Between reads every row whose key is at least from and at most to, whether it was read before or not. A nil point is
// an open end. If the query has a Range with Nulls, the rows with a NULL key are read too.
func Between(key Key, query drivers.Query, from, to *Point, open func(drivers.Query) (rows.Result, error)) (rows.Result, error) {
	nulls := query.Range != nil && query.Range.Nulls
	query.KeyColumn = key.Column
	query.Vars.Cursor = key.below(from)
	query.Vars.FirstRun = query.Vars.FirstRun && from == nil
	query.Range = &drivers.Range{Low: key.Low(from), Nulls: nulls}
	if to != nil {
		query.Range.High = key.high(to)
	}
	if query.Range.Low == nil && query.Range.High == nil {
		query.Range = nil
	}
	result, err := open(query)
	if err != nil || result.Empty || !key.IsOwnRank() {
		return result, err
	}
	// A source may send more than it was asked for.
	return Within(key, result, from, to, nulls)
}

// Within keeps the rows of a result that Between would ask for. The key must be an integer or a time.
func Within(key Key, result rows.Result, from, to *Point, nulls bool) (rows.Result, error) {
	at, err := drivers.Find(result.Columns, key.Name)
	if err != nil {
		return rows.Result{}, err
	}
	result.Rows = result.Rows.Filter(func(buf *pgcopy.Buffer, i int) (bool, error) {
		value := buf.Row(i).Field(at)
		if value == nil {
			return nulls, nil
		}
		rank := pgcopy.Integer(value)
		return rank >= from.firstRank() && (to == nil || rank <= to.Rank), nil
	})
	return result, nil
}
