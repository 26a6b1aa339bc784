package main

import (
	"context"
	"fmt"
	"maps"

	"github.com/rowmill/rowmill/internal/testserver"
)

// server is a durable server that starts when it is first needed.
type server struct {
	engine testserver.Engine
	parent string
	// settings are added to the usual ones.
	settings map[string]string
	running  *testserver.Server
	admin    *testserver.Database
	version  string
}

// database is one that can be dropped.
type database struct {
	*testserver.Database
	server *server
}

func (s *server) newDatabase(ctx context.Context) (*database, error) {
	if s.running == nil {
		if err := s.start(ctx); err != nil {
			return nil, err
		}
	}
	d, err := s.running.NewDatabase(ctx)
	if err != nil {
		return nil, err
	}
	return &database{d, s}, nil
}

func (s *server) start(ctx context.Context) (err error) {
	options, version := testserver.Options{Durable: true, Parent: s.parent, Settings: map[string]string{}}, "select version()"
	if s.engine != testserver.EngineMariaDB {
		// Vacuums run between the timings instead, so that one tool does not pay for another's.
		options.Settings, version = map[string]string{"autovacuum": "off"}, "show server_version"
	}
	maps.Copy(options.Settings, s.settings)
	if s.running, err = testserver.Start(ctx, s.engine, options); err != nil {
		return err
	}
	if s.admin, err = s.running.NewDatabase(ctx); err != nil {
		return err
	}
	s.version, err = (&database{s.admin, s}).value(ctx, version)
	return err
}

func (s *server) close() {
	if s.admin != nil {
		s.admin.Close()
	}
	if s.running != nil {
		_ = s.running.Close()
	}
}

// exec runs each statement in a transaction of its own.
func (d *database) exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := d.Query(ctx, statement); err != nil {
			return fmt.Errorf("%w, in: %.200s", err, statement)
		}
	}
	return nil
}

// value is the first row, or "" if there is none.
func (d *database) value(ctx context.Context, query string) (string, error) {
	rows, err := d.Query(ctx, query)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0], nil
}

// drop frees the disk early. What it leaves goes with the server.
func (d *database) drop(ctx context.Context) {
	if d == nil {
		return
	}
	d.Close()
	statement := "drop database " + d.Name
	if d.server.engine != testserver.EngineMariaDB {
		statement += " with (force)"
	}
	_, _ = d.server.admin.Query(ctx, statement)
}
