package resume

import (
	"context"
	"fmt"
	"strings"

	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/table"
)

// peers returns the other datasets that have written the same table with the same constants: those that are still configured, and those that are not.
func (s Standing) peers(ctx context.Context) (defined, removed []ledger.Peer, err error) {
	all, err := ledger.Peers(ctx, s.conn, s.Plan.Dataset, s.Table.ID)
	if err != nil || s.defined == nil {
		return all, nil, err
	}
	for _, peer := range all {
		isDefined, err := s.defined(ctx, peer.Name)
		if err != nil {
			return nil, nil, err
		}
		if isDefined {
			defined = append(defined, peer)
		} else {
			removed = append(removed, peer)
		}
	}
	return defined, removed, nil
}

func namesOf(peers []ledger.Peer) (names []string) {
	for _, peer := range peers {
		names = append(names, peer.Name)
	}
	return names
}

// WithOwnRows returns the Standing with its Scope narrowed to the dataset's own rows. Those are all the rows that have
// its constants, except the rows of its peers. A dataset that is new to the table also takes over the rows of peers
// that are no longer configured.
func (s Standing) WithOwnRows(ctx context.Context) (Standing, error) {
	defined, removed, err := s.peers(ctx)
	s.Scope.Except, s.Predecessors = namesOf(defined), namesOf(removed)
	if s.Stored.Begun() && s.Stored.TableID == s.Table.ID && s.Plan.Traits.OnlyAdds {
		s.Scope.Except, s.Predecessors = append(s.Scope.Except, s.Predecessors...), nil
	}
	return s, err
}

// OwnRows returns the Scope that WithOwnRows would set.
func (s Standing) OwnRows(ctx context.Context) (table.Scope, error) {
	own, err := s.WithOwnRows(ctx)
	return own.Scope, err
}

// refuseUnowned fails if the table is shared and has rows that no batch wrote, since they could belong to any of its
// datasets.
func (s Standing) refuseUnowned(ctx context.Context) error {
	if len(s.Scope.Except) == 0 {
		return nil
	}
	unowned, err := s.Table.HasRows(ctx, table.Scope{Constants: s.Scope.Constants, Unowned: true})
	if err != nil || !unowned {
		return err
	}
	return fmt.Errorf("%s is shared with %s, and has rows that no batch wrote; there is no telling whose they are, so delete them first",
		s.Table.Name, strings.Join(s.Scope.Except, ", "))
}
