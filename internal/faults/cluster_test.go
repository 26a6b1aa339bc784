package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
)

// target is something that suffers one fault at a time.
type target struct{ struck atomic.Bool }

// member is a daemon, with a proxy of its own to the warehouse.
type member struct {
	*process
	proxy *testserver.Proxy
	url   string
	target
}

// cluster is three daemons, their warehouse and their sources.
type cluster struct {
	*site
	server *testserver.Server
	// disk holds the warehouse. It is empty where the test can mount none.
	disk     disk
	members  []*member
	shops    []*shop
	endpoint endpoint

	stopTrading func()
	// backfills names the source of each dataset that addBackfill has made.
	backfills []*shop
	// mending is the faults that have yet to end.
	mending sync.WaitGroup
}

func newCluster(t *testing.T, seed uint64) *cluster {
	c := &cluster{endpoint: endpoint{taken: map[string]bool{}, rows: map[string][]string{}}}
	var err error
	if c.disk, err = newDisk(t); err != nil {
		t.Logf("the warehouse's disk will not be filled: %v", err)
	}
	// Frequent checkpoints keep the recovery from a crash short.
	c.server, err = testserver.Start(t.Context(), testserver.EnginePostgres, testserver.Options{Parent: string(c.disk),
		Settings: map[string]string{"max_wal_size": "64MB", "autovacuum_naptime": "10s", "full_page_writes": "on"}})
	must(t, err)
	t.Cleanup(func() { must(t, c.server.Close()) })
	c.site = newSite(t, c.server.Database(t))

	opened := time.Now().Add(-history - time.Second)
	for _, d := range dialects {
		c.shops = append(c.shops, openShop(t, d))
	}
	receiver := httptest.NewServer(&c.endpoint)
	t.Cleanup(receiver.Close)
	c.env = append(c.env, "PG_URL="+c.shops[0].url, "MARIA_URL="+c.shops[1].url, "ENDPOINT="+receiver.URL, "OPENED="+opened.UTC().Format(time.RFC3339))
	must(t, os.CopyFS(c.path("conf.d"), os.DirFS("testdata")))
	c.write("settle_lag", "15s")
	c.addBackfill()
	c.addBackfill()

	c.start("status").exits(0)
	// A deferred trigger runs within COMMIT, so the gate can hold a batch there.
	c.warehouse.Exec(gateFunction + `;
		create table archive (origin text, id bigint, amount int, note text);
		create constraint trigger gate after update on rowmill.batch initially deferred
			for each row when (old.status = 'running' and new.status = 'succeeded') execute function gate();
		` + gateFollowedCommits)
	for range 3 {
		m := &member{}
		m.proxy, m.url = c.warehouse.Proxy()
		c.launch(m)
		c.members = append(c.members, m)
	}

	ctx, cancel := context.WithCancel(t.Context())
	var traders sync.WaitGroup
	for i := range 3 * len(c.shops) {
		traders.Go(func() { c.shops[i%len(c.shops)].trade(ctx, rand.New(rand.NewPCG(seed, uint64(i+1)))) })
	}
	c.stopTrading = func() { cancel(); traders.Wait() }
	t.Cleanup(c.stopTrading)
	t.Cleanup(c.mending.Wait)
	return c
}

func (c *cluster) launch(m *member) { m.process = c.daemon("--warehouse", m.url, "--workers", "3") }

// addBackfill adds a dataset that loads all of a shop's events in small batches. Each daemon learns of it when it next reads the config.
func (c *cluster) addBackfill() {
	number := len(c.backfills)
	from := c.shops[number%len(c.shops)]
	c.backfills = append(c.backfills, from)
	c.write(fmt.Sprintf("conf.d/backfill_%d.toml", number), fmt.Sprintf(`
		[dataset.backfill_%d]
		source   = %q
		table    = "events"
		strategy = %q
		key      = "at"
		max_rows = 100
		lookback = "30s"
		schedule = "@every 5s"
		retries  = 1000`, number, from.name, []string{"add-new-by-key", "upsert"}[number/2%2]))
}

// mend ends a fault in the background, while others befall the rest of the cluster.
func (c *cluster) mend(struck *target, repair func() error) {
	struck.struck.Store(true)
	c.mending.Go(func() {
		defer struck.struck.Store(false)
		if err := repair(); err != nil {
			c.t.Error(err)
		}
	})
}
