package testserver

import (
	"context"
	"sync"
	"testing"
)

// Template is a database on the shared Postgres that is filled once, and then copied for each test that needs it.
type Template struct {
	// Fill sets up the database. It must close its connections, since Postgres copies no database that is in use.
	Fill func(ctx context.Context, url string) error

	once sync.Once
	name string
	err  error
}

// Copy is a new database that has all that Fill made.
func (template *Template) Copy(t testing.TB) *Database {
	t.Helper()
	server := Shared(t, EnginePostgres)
	template.once.Do(func() { template.err = template.create(context.Background(), server) })
	require(t, template.err)
	name := server.nextName()
	require(t, server.instance.(postgresInstance).copyDatabase(t.Context(), template.name, name))
	d, err := server.open(name)
	require(t, err)
	d.t = t
	t.Cleanup(d.Close)
	return d
}

func (template *Template) create(ctx context.Context, server *Server) error {
	template.name = server.nextName()
	url, err := server.CreateDatabase(ctx, template.name)
	if err != nil {
		return err
	}
	return template.Fill(ctx, url)
}
