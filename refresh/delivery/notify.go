package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/refresh/spec"
)

// QueueNotification stores the announcement of a commit, with the figures of its batches as they are recorded by then.
func QueueNotification(statements *pgx.Batch, name string, batches []int64) {
	statements.Queue(`insert into rowmill.notification (name, body)
		select $1, json_build_object('name', $1::text, 'batches', json_agg(b order by b.id))
		from (select id, dataset, status, kind, target, rows_read, rows_inserted, rows_updated, rows_deleted, rows_rejected
		      from rowmill.batch where id = any($2)) b`, name, batches)
}

// GroupNow returns the name of the group that a dataset is in now, or former if it is in none. The group may have been
// renamed since a batch recorded that name.
func GroupNow(ctx context.Context, conn *pgx.Conn, dataset, former string) (group string, err error) {
	err = conn.QueryRow(ctx, `select coalesce((select group_name from rowmill.definition where name = $1), $2)`, dataset, former).Scan(&group)
	return group, err
}

// notification is one that waits to be sent.
type notification struct {
	ID          int64
	Token, Body string
}

func sendNotifications(ctx context.Context, conn *pgx.Conn, c *client, to Recipient) error {
	if to.Notify == nil {
		return nil
	}
	for {
		found, _ := conn.Query(ctx, `select id, token::text, body::text from rowmill.notification where name = $1 order by id limit 1`, to.Name)
		next, err := pgx.CollectOneRow(found, pgx.RowToStructByPos[notification])
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := sendNotification(ctx, conn, c, to.Notify, next); err != nil {
			return fmt.Errorf("notify: %w", err)
		}
	}
}

func sendNotification(ctx context.Context, conn *pgx.Conn, c *client, to *spec.Notification, n notification) error {
	request, err := newRequest(ctx, http.MethodPost, to.URL, to.Headers, []byte(cmp.Or(to.Body, n.Body)))
	if err != nil {
		return err
	}
	request.Header.Set("Idempotency-Key", n.Token)
	if err := c.send(request); err != nil {
		return err
	}
	_, err = conn.Exec(ctx, `delete from rowmill.notification where id = $1`, n.ID)
	return err
}
