package jobs

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/warehouse"
)

// Dropped lists the datasets that were last loaded from a folder, and that the folder's present config lacks. They may have been lost by mistake,
// as with a file that was not deployed. A dataset that was renamed is left out. If tags is not nil, so is one that has none of them.
func Dropped(ctx context.Context, pool *pgxpool.Pool, conf *config.Config, folder string, tags []string) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	var known []string
	for name, dataset := range conf.Datasets {
		known = append(known, name, dataset.RenamedFrom)
	}
	// A pattern has a dataset of its own name only while its tables cannot be listed.
	for _, pattern := range conf.Patterns {
		known = append(known, pattern.Name)
	}
	err = pool.QueryRow(ctx, `select array(
		select name from rowmill.definition where conf = $1 and not is_group and not renamed and ($3::text[] is null or tags && $3)
		except select unnest($2::text[]) order by 1)`, folder, known, tags).Scan(&names)
	return names, err
}

// warnOfDropped logs the datasets that the previous config had and the current one lacks. At the daemon's start
// previous is nil, and it logs all the datasets that the folder has ever lost.
func (p *Process) warnOfDropped(ctx context.Context, previous, current *loaded) {
	dropped, err := Dropped(ctx, p.Control, current.Config, p.Conf, nil)
	warehouse.Warn(ctx, p.Log, "could not look for datasets that are gone from the config", err)
	if previous != nil {
		dropped = slices.DeleteFunc(dropped, func(name string) bool { return previous.Datasets[name] == nil })
	}
	if len(dropped) > 0 {
		p.Log.Warn("datasets are gone from the config, so this daemon no longer refreshes them; their tables stay",
			"count", len(dropped), "datasets", strings.Join(dropped[:min(len(dropped), mostNames)], ", "))
	}
}
