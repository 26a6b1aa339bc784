package pgstream

import (
	"context"
	"io"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

const portalName = "rowmill_pages"

// Portal is a query whose binary result is read a page at a time, with the connection free in between. It needs an open
// transaction, and does not see what that writes after the first page has begun. A connection can have one at a time.
type Portal struct {
	ctx  context.Context
	conn *pgconn.PgConn
	// betweenPages runs before each page but the first, and returns its number of rows.
	betweenPages func() (uint32, error)
	page         *Stream
}

// OpenPortal starts a query, with a first page of so many rows. Its parameters are as in a Request.
func OpenPortal(ctx context.Context, conn *pgconn.PgConn, sql string, params [][]byte, rows uint32, betweenPages func() (uint32, error)) (*Portal, error) {
	page, err := start(ctx, conn, func(frontend *pgproto3.Frontend) []*Command {
		frontend.SendParse(&pgproto3.Parse{Query: sql})
		frontend.SendBind(&pgproto3.Bind{DestinationPortal: portalName, Parameters: params, ResultFormatCodes: allBinary})
		return sendPage(frontend, rows)
	})
	if err != nil {
		return nil, err
	}
	return &Portal{ctx: ctx, conn: conn, betweenPages: betweenPages, page: page}, nil
}

func sendPage(frontend *pgproto3.Frontend, rows uint32) []*Command {
	frontend.SendDescribe(&pgproto3.Describe{ObjectType: 'P', Name: portalName})
	frontend.SendExecute(&pgproto3.Execute{Portal: portalName, MaxRows: rows})
	frontend.SendSync(&pgproto3.Sync{})
	return []*Command{nil}
}

// Next is as a Stream's.
func (p *Portal) Next(buf *pgcopy.Buffer) error {
	if p.page == nil {
		return io.EOF
	}
	if err := p.page.Next(buf); err != io.EOF { //nolint:errorlint // Only a bare io.EOF ends a result.
		return err
	}
	isLast := !p.page.suspended
	p.page = nil
	if isLast {
		return p.conn.Exec(p.ctx, "close "+portalName).Close()
	}
	rows, err := p.betweenPages()
	if err != nil {
		return err
	}
	p.page, err = start(p.ctx, p.conn, func(frontend *pgproto3.Frontend) []*Command { return sendPage(frontend, rows) })
	return err
}

// Close frees the connection. Unless every row was read, the transaction must then be rolled back.
func (p *Portal) Close() {
	if p.page != nil {
		_ = p.page.Close()
	}
}
