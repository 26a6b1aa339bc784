package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"
)

// The steady load is so many one-row transactions a second, for so long.
const (
	steadyRate   = 2000
	steadyLength = 10 * time.Second
)

// measureLag has a tool follow a source that is under a steady load. The sample's time is that within which 99% of the commits could be read in the warehouse.
func (j *job) measureLag(ctx context.Context) (sample, error) {
	follower, err := j.start(ctx, j.tool.stream(j))
	if err != nil {
		return sample{}, err
	}
	lags, err := j.steadyLags(ctx)
	_ = follower.signal(syscall.SIGINT)
	// A tool may count being stopped as a failure.
	whole, stopped := follower.wait()
	if err != nil {
		return sample{}, errors.Join(err, stopped)
	}
	slices.Sort(lags)
	return sample{Wall: lags[len(lags)*99/100].Seconds(), Memory: whole.Memory}, j.source.takeDigest(ctx)
}

func (j *job) steadyLags(ctx context.Context) (lags []time.Duration, err error) {
	conn, err := pgconn.Connect(ctx, j.source.reference.URL+"&synchronous_commit=off")
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	_, values := j.shape.sql(postgres)
	if _, err := conn.Prepare(ctx, "insert", "insert into items select "+values+" from (select $1::bigint) given (seq)", nil); err != nil {
		return nil, err
	}
	insert := func(id int) error {
		_, err := conn.ExecPrepared(ctx, "insert", [][]byte{strconv.AppendInt(nil, int64(id), 10)}, nil, nil).Close()
		return err
	}
	// The first row shows that the tool has started, and has caught up with the other tools' turns.
	last, err := highestID(ctx, j.source.reference)
	if err != nil {
		return nil, err
	}
	first := last + 2
	if err := insert(first - 1); err != nil {
		return nil, err
	}
	if _, err := j.await(ctx, fmt.Sprint("select id from items where id = ", first-1)); err != nil {
		return nil, err
	}

	count := int(steadyRate * steadyLength.Seconds())
	committed, seen := make([]time.Time, count), make([]time.Time, 0, count)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		began := time.Now()
		for i := range count {
			time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / steadyRate)))
			if err := insert(first + i); err != nil {
				return err
			}
			committed[i] = time.Now()
		}
		return nil
	})
	group.Go(func() error {
		for len(seen) < count {
			time.Sleep(10 * time.Millisecond)
			highest, err := highestID(ctx, j.warehouse)
			if err != nil {
				return err
			}
			for first+len(seen) <= highest {
				seen = append(seen, time.Now())
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i := range count {
		lags = append(lags, seen[i].Sub(committed[i]))
	}
	return lags, nil
}

func highestID(ctx context.Context, d *database) (int, error) {
	id, err := d.value(ctx, "select max(id) from items")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(id)
}
