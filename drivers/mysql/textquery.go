package mysql

import (
	"context"
	"strings"

	"github.com/rowmill/rowmill/drivers/mysql/codec"
)

// result is the rows of one of the driver's own statements, as the server prints them, or else its error. NULL is "".
type result struct {
	rows [][]string
	err  error
}

// batch sends statements at once, and so takes one round trip for all. Together they must be short enough for the socket's buffer.
func (c *conn) batch(ctx context.Context, statements ...string) []result {
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	var err error
	for i, sql := range statements {
		if command := append([]byte{comQuery}, sql...); i < len(statements)-1 {
			c.queue(command)
		} else {
			err = c.send(command)
		}
	}
	results := make([]result, len(statements))
	for i := range results {
		if results[i].err = err; err == nil {
			results[i].rows, results[i].err = c.textRows()
		}
	}
	return results
}

// texts runs one of the driver's own statements.
func (c *conn) texts(ctx context.Context, sql string) ([][]string, error) {
	found := c.batch(ctx, sql)[0]
	return found.rows, found.err
}

func (c *conn) textRows() (rows [][]string, err error) {
	const nullField = 0xfb
	reply, err := c.receive()
	if err != nil || reply[0] == replyOK {
		return nil, err
	}
	columns, err := c.definitions((&codec.Fields{Rest: reply}).Length())
	for err == nil {
		if reply, err = c.receive(); err != nil || reply[0] == replyEnd && len(reply) < maxPayload {
			break
		}
		f, row := codec.Fields{Rest: reply}, make([]string, len(columns))
		for i := range row {
			if len(f.Rest) > 0 && f.Rest[0] == nullField {
				f.Take(1)
			} else {
				row[i] = string(f.Bytes())
			}
		}
		if f.Short {
			return nil, c.fail(errMalformed)
		}
		rows = append(rows, row)
	}
	return rows, err
}

func firstError(results []result) error {
	for _, r := range results {
		if r.err != nil {
			return r.err
		}
	}
	return nil
}

// pairs makes a map of rows that are each a name and a value.
func pairs(rows [][]string) map[string]string {
	values := map[string]string{}
	for _, row := range rows {
		values[strings.ToLower(row[0])] = row[1]
	}
	return values
}

var literalEscapes = strings.NewReplacer(`\`, `\\`, `'`, `''`)

// literal quotes text for a logConn, whose sql_mode is empty.
func literal(text string) string { return "'" + literalEscapes.Replace(text) + "'" }
