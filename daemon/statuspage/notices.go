package statuspage

import (
	"context"

	"github.com/rowmill/rowmill/daemon/warehouse"
)

// notices are faults of the daemons, which no dataset's health shows at once. Every page has them at its top.
type notices struct {
	NoDaemon bool
	Refused  []warehouse.RefusedConfig
}

func (s *site) notices(ctx context.Context) (notices, error) {
	alive, err := warehouse.HasDaemon(ctx, s.Warehouse)
	if err != nil {
		return notices{}, err
	}
	refused, err := warehouse.RefusedConfigs(ctx, s.Warehouse)
	return notices{NoDaemon: !alive, Refused: refused}, err
}
