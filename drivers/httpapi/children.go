package httpapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/document"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
)

// sampledParents is how many parents are asked for in search of a query's first few rows.
const sampledParents = 100

// ReadChildren implements drivers.ChildReader. It asks for as many parents at once as the source has connections.
func (s session) ReadChildren(ctx context.Context, query drivers.Query, parents drivers.Parents) (drivers.Rows, error) {
	rows, err := s.readChildren(ctx, query, parents)
	return rows, s.client.Secrets.Hide(err)
}

func (s *source) readChildren(ctx context.Context, query drivers.Query, parents drivers.Parents) (drivers.Rows, error) {
	records := s.newRecords(query)
	defer records.Discard()
	records.inherit(parents.Columns)

	var reporting sync.Mutex
	done := func(parent drivers.Parent, miss *drivers.Miss) error {
		reporting.Lock()
		defer reporting.Unlock()
		return parents.Done(parent, miss)
	}
	waiting := make(chan drivers.Parent)
	workers, working := errgroup.WithContext(ctx)
	for range max(s.client.MaxConnections(), 1) {
		workers.Go(func() (err error) {
			defer drivers.Recover(&err)
			return s.askForEach(working, query, records, waiting, done)
		})
	}
	workers.Go(func() (err error) {
		defer drivers.Recover(&err)
		defer close(waiting)
		var asked int64
		for parent, err := range parents.All {
			isEnough := query.Limit > 0 && asked >= max(query.Limit, sampledParents) || records.reached(query.Limit)
			if err != nil || isEnough {
				return err
			}
			asked++
			select {
			case waiting <- parent:
			case <-working.Done():
				return working.Err()
			}
		}
		return nil
	})
	if err := workers.Wait(); err != nil {
		return nil, err
	}
	if err := records.first.checkAll(); err != nil {
		return nil, err
	}
	if records.tables != nil {
		return records.tableRows(ctx)
	}
	rows, err := records.childRows()
	if err != nil {
		return nil, err
	}
	return document.WithContext(ctx, rows), nil
}

// askForEach fetches the children of one parent after another.
func (s *source) askForEach(ctx context.Context, query drivers.Query, records *Records, parents <-chan drivers.Parent, done func(drivers.Parent, *drivers.Miss) error) error {
	walk, err := newRequestWalk(s.client, query)
	if err != nil {
		return err
	}
	pager := pager{client: s.client, query: query, walk: walk, records: records}
	for parent := range parents {
		var miss *drivers.Miss
		err := walk.restart(parent.Values)
		if err == nil {
			err = pager.fetch(ctx, walk.first, parent)
		}
		if err != nil {
			err = fmt.Errorf("the parent with %s: %w", describeParent(parent), err)
			if miss = asMiss(s.client.Secrets.Hide(err)); miss == nil {
				return err
			}
		}
		if err := done(parent, miss); err != nil {
			return err
		}
	}
	return nil
}

// asMiss returns nil for an error that fails the whole read. A 404 for a later page does, since some of the children have been taken.
func asMiss(err error) *drivers.Miss {
	page, isOfPage := errors.AsType[*pageError](err)
	_, notFound := errors.AsType[client.NotFoundError](err)
	_, badValue := errors.AsType[*parentValueError](err)
	if badValue && !isOfPage || notFound && page.number == 1 {
		return &drivers.Miss{Err: err, BadValue: badValue}
	}
	return nil
}

func describeParent(parent drivers.Parent) string {
	var values []string
	for _, name := range slices.Sorted(maps.Keys(parent.Values)) {
		value := parent.Values[name]
		if IsBare(value) {
			values = append(values, name+" = "+value.Text)
		} else {
			values = append(values, fmt.Sprintf("%s = %.100q", name, value.Text))
		}
	}
	return strings.Join(values, " and ")
}
