// Package sources keeps sources open, with their connection pools and SSH tunnels, across refreshes and reloads. If a
// reload changes a source's settings, new refreshes open it anew, and the old one is closed when its last refresh has
// ended.
package sources

import (
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rowmill/rowmill/daemon/bastion"
	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/warehouse"
	"github.com/rowmill/rowmill/drivers"
)

// idlePerServer is how many idle connections the sources of one server keep together, unless they set
// max_idle_connections. Otherwise a source for each tenant would take all the connections that the server allows.
const idlePerServer = 16

// Set opens each source when it is first used. It is safe for concurrent use.
type Set struct {
	// Warehouse, if set, keeps the sources' rotated tokens.
	Warehouse *pgxpool.Pool

	mu   sync.Mutex
	open map[version]*opened
	// idle has the limit on idle connections that the sources of each server share.
	idle map[string]*drivers.IdleLimit
}

type version struct{ name, hash string }

type opened struct {
	source drivers.Source
	tunnel *bastion.Tunnel
	// users counts the refreshes under way, and the set itself while the config has the source.
	users int
}

// Use returns the source, which stays open at least until done is called.
func (s *Set) Use(definition *config.Source) (source drivers.Source, done func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := version{definition.Name, definition.Hash}
	o := s.open[key]
	if o == nil {
		if o, err = s.start(definition); err != nil {
			return nil, nil, fmt.Errorf("source %q: %w", definition.Name, err)
		}
		if s.open == nil {
			s.open = map[version]*opened{}
		}
		s.open[key] = o
	}
	o.users++
	return o.source, func() {
		s.mu.Lock()
		last := o.drop()
		s.mu.Unlock()
		if last {
			o.close()
		}
	}, nil
}

// Keep closes every source but these, each once its last refresh has ended.
func (s *Set) Keep(definitions map[string]*config.Source) {
	var unused []*opened
	s.mu.Lock()
	for key, o := range s.open {
		if kept := definitions[key.name]; kept == nil || kept.Hash != key.hash {
			delete(s.open, key)
			if o.drop() {
				unused = append(unused, o)
			}
		}
	}
	s.mu.Unlock()
	for _, o := range unused {
		o.close()
	}
}

// Close closes every source.
func (s *Set) Close() { s.Keep(nil) }

func (s *Set) start(definition *config.Source) (o *opened, err error) {
	o = &opened{users: 1}
	settings := definition.Settings
	if definition.SSH != nil {
		o.tunnel = bastion.New(*definition.SSH)
		settings.Dial = o.tunnel.Dial
	}
	if definition.DefaultIdle {
		settings.SharedIdle = s.idleLimit(definition.Server)
	}
	if s.Warehouse != nil {
		settings.Tokens = warehouse.Tokens{Pool: s.Warehouse}
	}
	o.source, err = definition.Driver.Open(settings)
	return o, err
}

func (s *Set) idleLimit(server string) *drivers.IdleLimit {
	if s.idle == nil {
		s.idle = map[string]*drivers.IdleLimit{}
	}
	if s.idle[server] == nil {
		s.idle[server] = &drivers.IdleLimit{Most: idlePerServer}
	}
	return s.idle[server]
}

func (o *opened) drop() (last bool) {
	o.users--
	return o.users == 0
}

func (o *opened) close() {
	o.source.Close()
	if o.tunnel != nil {
		o.tunnel.Close()
	}
}
