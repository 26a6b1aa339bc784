package mysql

import (
	"context"
	"strings"

	"github.com/rowmill/rowmill/drivers/sqlsource"
)

// The server would otherwise hang up on a slow warehouse, and cut a result or a GROUP_CONCAT without a word.
// The limit is the largest that Vitess takes.
const sessionSQL = `set session time_zone = '+00:00', session net_write_timeout = 86400,
session sql_select_limit = 9223372036854775807, session group_concat_max_len = 1073741824`

type conn struct {
	wire
	endpoint  endpoint
	handshake handshake
	identity  identity
	// readOnly says that the server has read-only transactions.
	readOnly bool
	snapshot snapshot
}

func (e endpoint) connect(ctx context.Context) (sqlsource.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, e.config.Timeout)
	defer cancel()
	c, err := e.logIn(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.setUp(ctx); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func (c *conn) setUp(ctx context.Context) error {
	names := "set names utf8mb4"
	if collation := c.endpoint.config.Collation; strings.HasPrefix(collation, "utf8mb4") {
		names += " collate " + quote(collation)
	}
	if err := c.exec(ctx, names, sessionSQL); err != nil {
		return err
	}
	if err := c.setTransactionMode(ctx); err != nil {
		return err
	}
	// MySQL can be set to keep the primary keys that it generates out of its catalog. Other servers refuse this.
	if err := c.exec(ctx, "set session show_gipk_in_create_table_and_information_schema = on"); c.broken != nil {
		return err
	}
	var err error
	c.identity, err = c.identify(ctx)
	return err
}

// setTransactionMode does without READ ONLY on a server that lacks it, as TiDB does.
func (c *conn) setTransactionMode(ctx context.Context) error {
	const isolation, notSupported = "set session transaction isolation level repeatable read", 1235
	err := c.exec(ctx, isolation+", read only")
	if isRefusal(err, notSupported) {
		return c.exec(ctx, isolation)
	}
	c.readOnly = true
	return err
}

// Close says goodbye first, or the server would log an aborted connection.
func (c *conn) Close() error {
	if c.send([]byte{comQuit}) == nil {
		// The server may be quicker to hang up, which is no fault.
		_ = c.socket.Close()
	}
	return nil
}

func (c *conn) exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if err := c.command(ctx, append([]byte{comQuery}, sql...)); err != nil {
			return err
		}
	}
	return nil
}

// command sends a command that yields no rows.
func (c *conn) command(ctx context.Context, command []byte) error {
	defer context.AfterFunc(ctx, func() { _ = c.socket.Close() })()
	reply, err := c.ask(command)
	if err == nil && reply[0] != replyOK {
		return c.fail(errMalformed)
	}
	return err
}
