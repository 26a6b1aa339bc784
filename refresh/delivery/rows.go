package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/kept"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/table"
	"github.com/rowmill/rowmill/refresh/txn"
)

// Outbox gathers the rows that a batch loads, with the dataset's constants.
type Outbox struct {
	set       *kept.Set
	constants pgcopy.Row
}

// NewOutbox returns an empty Outbox for rows of these columns.
func NewOutbox(ctx context.Context, scratch *rows.Scratch, t *table.Table, columns []drivers.Column, constants []table.Constant) (*Outbox, error) {
	columns = slices.Clone(columns)
	for _, constant := range constants {
		column, _ := t.Column(constant.Name)
		columns = append(columns, column.Column)
	}
	outbox := &Outbox{set: kept.NewIn(scratch, columns), constants: pgcopy.Row{0, 0}}
	if len(constants) == 0 {
		return outbox, nil
	}
	var err error
	outbox.constants, err = t.Encode(ctx, constants)
	return outbox, err
}

// Add appends a buffer's rows.
func (o *Outbox) Add(buf *pgcopy.Buffer) error { return rows.Of(buf).Extend(o.constants)(o.set.Add) }

// Len is the number of rows added.
func (o *Outbox) Len() int64 { return o.set.Len() }

// Save stores the rows for Send.
func (o *Outbox) Save(ctx context.Context, conn *pgx.Conn, batch int64) error {
	return o.set.Save(ctx, conn, batch, kept.Delivery)
}

// waitingRows are a batch's rows that wait to be sent.
type waitingRows struct {
	Batch int64
	Token string
	// Total is how many there are, and Sent how many of them the endpoint has accepted.
	Total, Sent int64
}

// errWithdrawn means that the batch was reverted while it was being delivered.
var errWithdrawn = errors.New("the delivery was withdrawn")

func sendRows(ctx context.Context, conn *pgx.Conn, c *client, to Recipient) error {
	if to.Deliver == nil {
		return nil
	}
	for {
		found, _ := conn.Query(ctx, `select k.batch_id, k.token::text, k.row_count, k.rows_sent
			from rowmill.kept k join rowmill.batch b on b.id = k.batch_id
			where k.purpose = 'delivery' and b.dataset = $1 order by k.place limit 1`, to.Name)
		next, err := pgx.CollectOneRow(found, pgx.RowToStructByPos[waitingRows])
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := sendBatch(ctx, conn, c, to, next); err != nil && !errors.Is(err, errWithdrawn) {
			return fmt.Errorf("delivering batch %d: %w", next.Batch, err)
		}
	}
}

func sendBatch(ctx context.Context, conn *pgx.Conn, c *client, to Recipient, waiting waitingRows) error {
	set, err := kept.Load(ctx, conn, waiting.Batch, kept.Delivery)
	if err != nil || set == nil {
		return err
	}
	defer set.Close()
	var page pgcopy.Buffer
	flush := func() error {
		defer page.Reset()
		err := sendPage(ctx, conn, c, to, waiting, set.Result().With(rows.Of(&page)), int64(page.Len()))
		waiting.Sent += int64(page.Len())
		return err
	}
	toSkip := waiting.Sent
	err = set.Result().Rows.Each(func(row pgcopy.Row) error {
		if toSkip > 0 {
			toSkip--
			return nil
		}
		page.AppendRow(row)
		if page.Len() < to.Deliver.RowsPerRequest {
			return nil
		}
		return flush()
	})
	if err == nil && (page.Len() > 0 || waiting.Total == 0) {
		err = flush()
	}
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, `delete from rowmill.kept where batch_id = $1 and token = $2`, waiting.Batch, waiting.Token)
	return err
}

// sendPage sends a page of count rows, and records that they were accepted. That also marks the batch as used, so that
// reverting it needs --force.
func sendPage(ctx context.Context, conn *pgx.Conn, c *client, to Recipient, waiting waitingRows, page rows.Result, count int64) error {
	body, err := encode(ctx, conn, page)
	if err != nil {
		return err
	}
	request, err := newRequest(ctx, to.Deliver.Method, to.Deliver.URL, to.Deliver.Headers, body)
	if err != nil {
		return err
	}
	end := waiting.Sent + count
	request.Header.Set("Idempotency-Key", fmt.Sprintf("%s-%d-%d", waiting.Token, waiting.Sent, end))
	request.Header.Set("Rowmill-Dataset", url.PathEscape(to.Name))
	request.Header.Set("Rowmill-Batch", strconv.FormatInt(waiting.Batch, 10))
	request.Header.Set("Rowmill-Offset", strconv.FormatInt(waiting.Sent, 10))
	request.Header.Set("Rowmill-Total", strconv.FormatInt(waiting.Total, 10))
	if err := c.send(request); err != nil {
		return err
	}
	recorded, err := conn.Exec(ctx, `with used as (
			update rowmill.batch set used_by = concat_ws(', ', used_by, $4::text), used_at = coalesce(used_at, now())
			where id = $1 and position($4 in coalesce(used_by, '')) = 0
		) update rowmill.kept set rows_sent = $3 where batch_id = $1 and token = $2`,
		waiting.Batch, waiting.Token, end, "the delivery to "+request.URL.Host)
	if err == nil && recorded.RowsAffected() == 0 {
		return errWithdrawn
	}
	return err
}

// encode has the warehouse write rows as JSON.
func encode(ctx context.Context, conn *pgx.Conn, result rows.Result) (body []byte, err error) {
	err = txn.Discard(ctx, conn, func() error {
		stage, err := table.NewStage(ctx, conn, result)
		if err != nil {
			return err
		}
		body, err = stage.JSON(ctx)
		return err
	})
	return body, err
}
