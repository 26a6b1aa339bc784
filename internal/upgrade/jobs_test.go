package upgrade

import (
	"slices"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

func TestADaemonWorksTheWaitingJobs(t *testing.T) {
	testserver.SkipIfShort(t)
	onEachPostgres(t, func(s site) {
		s.startDaemon()
		s.await(`select id, dataset, kind, state, attempt from rowmill.jobs where id in (54, 57, 58, 59)`,
			"54|leads|deliver|completed|3", "57|parcels|refresh|completed|3", "58|clicks|refresh|completed|1", "59|prices|revert|completed|1")
		s.want(`select id from shop.parcels`, "1")
		s.want(`select id from shop.clicks`, "1", "3", "5")
		s.want(`select item, cents from shop.prices`, "lamp|100", "lamp|100", "tray|200")

		// The release had this key on the request that the endpoint refused.
		const refusedKey = "a0df77ab-6d4a-47a4-8d59-72490117e22e-2-4"
		want := []delivery{
			{refusedKey, "47", "2", "5", "[{2} {4}]"},
			{"a0df77ab-6d4a-47a4-8d59-72490117e22e-4-5", "47", "4", "5", "[{5}]"},
			{"92ef7ff5-06bd-4219-8eb1-b6b8a97b686b-0-1", "48", "0", "1", "[{6}]"},
		}
		if got := s.crm.delivered(); !slices.Equal(got, want) {
			s.t.Errorf("delivered %q\n     want %q", got, want)
		}

		// The daemon has started no batch of its own, neither for the paused schedule nor for a dataset that it takes for new.
		s.want(`select dataset from rowmill.batches where id > 51`, "clicks", "parcels")
		s.want(`select name, paused, removed from rowmill.datasets where paused or removed`, "coupons|f|t", "reports|t|f")
		s.run("resume reports")
		s.await(`select id from shop.reports`, "1", "3", "5")
	})
}
