package jobs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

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

// InForce is the daemon's following.InForce. It returns its config, and the sources whose followed datasets in that
// config are exactly those that are in force among all the daemons.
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

// mostSettlings is how often a command repeats the refresh of tables that a cascade has changed. Each time corrects at
// least one level of children, unless the source keeps changing.
const mostSettlings = 10

// settleChildren refreshes the command's followed tables again if a foreign key's cascade has changed them. The command
// may work those jobs itself.
func (c *command) settleChildren(ctx, working context.Context, retries *int, report func([]Status) error) error {
	if len(c.loaded.Load().followed) == 0 {
		return nil
	}
	return refreshUnsettled(ctx, c.Control, &c.completed, func(names []string) error {
		return c.run(ctx, working, names, Request{Kind: Refresh, Names: names, Retries: retries}, report)
	})
}

// refreshUnsettled refreshes the completed datasets again that follow a log, and whose tables a cascade has changed
// since their jobs completed. refreshAgain must add to completed the datasets for which it succeeds.
func refreshUnsettled(ctx context.Context, pool *pgxpool.Pool, completed *[]string, refreshAgain func(names []string) error) error {
	for settlings := 0; ; settlings++ {
		var names []string
		err := pool.QueryRow(ctx, `select array(select dataset from rowmill.logs, unnest(unsettled) dataset where dataset = any ($1) order by dataset collate "C")`,
			*completed).Scan(&names)
		if err != nil || len(names) == 0 {
			return err
		}
		if settlings == mostSettlings {
			return fmt.Errorf(`%s had to be compared again after each of %d refreshes; "rowmill status" says why`, strings.Join(names, ", "), mostSettlings)
		}
		*completed = slices.DeleteFunc(*completed, func(name string) bool { return slices.Contains(names, name) })
		if err := refreshAgain(names); err != nil {
			return err
		}
	}
}
