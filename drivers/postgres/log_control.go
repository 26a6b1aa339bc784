package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// control is a connection for looking after the slot and the publication. It is apart from the pool, which loads may keep busy for hours.
type control struct{ *conn }

// controlSettings keep a statement from queueing for long behind a lock, with the application queued behind it in turn.
const controlSettings = `set lock_timeout = '2s'; set statement_timeout = 0; set jit = off; set standard_conforming_strings = on;
select pg_catalog.set_config(name, '0', false) from pg_catalog.pg_settings where name in ('idle_session_timeout', 'transaction_timeout')`

func (s *server) connectControl(ctx context.Context) (control, error) {
	connected, err := s.connect(ctx)
	if err != nil {
		return control{}, err
	}
	c := control{connected.(*conn)}
	if err := c.exec(ctx, controlSettings); err != nil {
		return control{}, errors.Join(err, c.Close())
	}
	return c, nil
}

func (l *changeLog) withControl(ctx context.Context, work func(control) error) error {
	c, err := l.connectControl(ctx)
	if err == nil {
		err = work(c)
		_ = c.Close()
	}
	return l.source.Fault(ctx, err)
}

func (c control) exec(ctx context.Context, sql string) error { return c.pg.Exec(ctx, sql).Close() }

// ask runs a query that yields one value of JSON, and decodes it. With no row, or with NULL, it gives the zero value.
func ask[T any](ctx context.Context, c control, sql string, args ...string) (answer T, err error) {
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = []byte(arg)
	}
	result := c.pg.ExecParams(ctx, sql, params, nil, nil, nil).Read()
	if result.Err != nil || len(result.Rows) == 0 || result.Rows[0][0] == nil {
		return answer, result.Err
	}
	return answer, json.Unmarshal(result.Rows[0][0], &answer)
}

// poll calls done at growing intervals until it reports true. It returns false if patience runs out first.
func poll(ctx context.Context, patience time.Duration, done func() (bool, error)) (bool, error) {
	deadline := time.Now().Add(patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		if ok, err := done(); ok || err != nil || time.Now().After(deadline) {
			return ok, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(pause):
		}
	}
}
