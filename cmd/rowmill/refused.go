package main

import (
	"context"
	"fmt"

	"github.com/rowmill/rowmill/daemon/warehouse"
)

// printRefusedConfigs reports each daemon that would not reload its config, and returns whether there is one.
// A role that may not read rowmill.daemons is told of none.
func (a *app) printRefusedConfigs(ctx context.Context) bool {
	refused, _ := warehouse.RefusedConfigs(ctx, a.pool)
	for _, config := range refused {
		fmt.Fprintf(a.errs, "The daemon %q refused the config in %s (%s), and still runs the last good one:\n  %s\n",
			config.Daemon, config.Folder, relative(&config.At), indented(config.Error))
	}
	return len(refused) > 0
}
