package table

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// valuesPerStatement keeps a statement well within the 65,535 parameters that it may have.
const valuesPerStatement = 1000

// Conversion has the warehouse convert single values from one type to another, as a load would. The values are in
// binary format and not NULL. Its methods must be called in a transaction.
type Conversion struct {
	Conn     *pgx.Conn
	From, To pgcopy.Type
}

// Values converts each value. The result is nil for one that a load would take for a bad value.
func (c Conversion) Values(ctx context.Context, values [][]byte) ([][]byte, error) {
	return c.evaluate(ctx, values, cast("v", c.From, c.To), nil)
}

// Text parses text as a value of type From, converts it to type To, and returns that as text. It reports false if
// either step fails.
func (c Conversion) Text(ctx context.Context, text string) (string, bool, error) {
	value, valid, err := parseValue(ctx, c.Conn, text, c.From)
	if !valid {
		return "", false, err
	}
	c.From = unbounded(c.From)
	texts, err := c.evaluate(ctx, [][]byte{value}, cast("v", c.From, c.To)+"::text", nil)
	if err != nil {
		return "", false, err
	}
	return string(texts[0]), texts[0] != nil, nil
}

// Equal reports for each value whether it equals one of some texts, once all are converted. The texts must be valid.
func (c Conversion) Equal(ctx context.Context, values [][]byte, texts []string) ([]bool, error) {
	test := "false"
	var params [][]byte
	for _, text := range texts {
		params = append(params, []byte(text))
		test += fmt.Sprintf(" or %s%s$%d::text::%s", cast("v", c.From, c.To), equals(c.To), len(params), unbounded(c.To))
	}
	answers, err := c.evaluate(ctx, values, test, params)
	equal := make([]bool, len(answers))
	for i, answer := range answers {
		equal[i] = answer != nil && answer[0] != 0
	}
	return equal, err
}

// evaluate computes a SQL expression, in which v stands for the value, for each of the values. An answer is nil if its
// value cannot be converted.
func (c Conversion) evaluate(ctx context.Context, values [][]byte, expression string, params [][]byte) (answers [][]byte, err error) {
	if len(values) <= valuesPerStatement {
		answers, err = c.query(ctx, values, expression, params)
		isBadValue := hasState(err, stateBadData, stateOverLimit, stateSyntax)
		if hasState(err, stateNoCast, stateNoOperator) || isBadValue && len(values) == 1 {
			return make([][]byte, len(values)), nil
		}
		if !isBadValue {
			return answers, err
		}
	}
	// One bad value fails a whole statement, so it is found by halving.
	for half := range slices.Chunk(values, (len(values)+1)/2) {
		part, err := c.evaluate(ctx, half, expression, params)
		if err != nil {
			return nil, err
		}
		answers = append(answers, part...)
	}
	return answers, nil
}

func (c Conversion) query(ctx context.Context, values [][]byte, expression string, params [][]byte) (answers [][]byte, err error) {
	if len(values) == 0 {
		return nil, nil
	}
	given := make([]string, len(values))
	for i := range values {
		given[i] = fmt.Sprintf("(%d, $%d::%s)", i, len(params)+i+1, c.From)
	}
	if c.From != c.To {
		expression = "case when " + exact("v", c.From, c.To) + " then " + expression + " end"
	}
	sql := "select " + expression + " from (values " + strings.Join(given, ", ") + ") given (n, v) order by n"
	binary := []int16{pgx.BinaryFormatCode}
	err = Attempt(ctx, c.Conn, func() error {
		result := c.Conn.PgConn().ExecParams(ctx, sql, slices.Concat(params, values), nil, binary, binary).Read()
		for _, row := range result.Rows {
			answers = append(answers, row[0])
		}
		return result.Err
	})
	if err != nil {
		return nil, err
	}
	return answers, nil
}
