package jobs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/following"
	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/refresh/follow"
)

// Followers follow logs for the process.
func (p *Process) Followers() following.Followers {
	followers := following.Followers{Warehouse: p.Engine.Pool, Sources: p.Sources, Conf: p.Conf, Log: p.Log}
	if p.Observer != nil {
		followers.Ended = func(b follow.Batch) {
			p.Observer.Ended(refresh.Outcome{Dataset: b.Dataset, Batch: b.ID, Status: refresh.Succeeded, Counts: b.Counts, Duration: b.Duration})
		}
	}
	return followers
}

// InForce returns the daemon's config, and the sources for which its followed datasets are just those that are in force among all daemons.
func (p *Process) InForce(ctx context.Context) (conf *config.Config, readAt time.Time, sources []string, err error) {
	l := p.loaded.Load()
	if len(l.followed) == 0 {
		return l.Config, l.at, nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	var source string
	var hashes []string
	inForce := map[string][]string{}
	rows, _ := p.Control.Query(ctx, `select source, array_agg(hash order by hash collate "C") from rowmill.definition d
		where not renamed and exists (
			select from rowmill.offer o join rowmill.process p on p.id = o.process where o.name = d.name and o.hash = d.hash and p.daemon and o.definition ? 'follows')
		group by 1`)
	_, err = pgx.ForEachRow(rows, []any{&source, &hashes}, func() error {
		inForce[source] = slices.Clone(hashes)
		return nil
	})
	for source, datasets := range l.followed {
		var own []string
		for _, d := range datasets {
			own = append(own, l.definitions[d.Name].Hash)
		}
		slices.Sort(own)
		if slices.Equal(own, inForce[source]) {
			sources = append(sources, source)
		}
	}
	return l.Config, l.at, sources, err
}

// mostSettlings is how often a command refreshes the tables again that foreign keys have reached. Each time settles a generation of them at least, unless the source is busy.
const mostSettlings = 10

// settleChildren refreshes those of the command's followed tables again that a foreign key has changed since their own jobs completed.
func (c *command) settleChildren(ctx, working context.Context, retries *int, report func([]Status) error) error {
	conf := c.loaded.Load()
	isPolled := func(name string) bool { return conf.Datasets[name] == nil || !conf.Datasets[name].Follow }
	for settlings := 0; ; settlings++ {
		c.completed = slices.DeleteFunc(c.completed, isPolled)
		if len(c.completed) == 0 {
			return nil
		}
		names, err := follow.UnsettledChildren(ctx, c.Control, c.completed)
		if err != nil || len(names) == 0 {
			return err
		}
		if settlings == mostSettlings {
			return fmt.Errorf(`%s had to be compared again after each of %d refreshes; "rowmill status" says why`, strings.Join(names, ", "), mostSettlings)
		}
		c.completed = slices.DeleteFunc(c.completed, func(name string) bool { return slices.Contains(names, name) })
		if err := c.run(ctx, working, names, Request{Kind: Refresh, Names: names, Retries: retries}, report); err != nil {
			return err
		}
	}
}
