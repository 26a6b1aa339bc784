// Package localpg runs a private Postgres in a folder, listening on loopback only.
//
// Any number of processes may Start the same folder. The first starts the
// server, the others attach to it, and the last one to Stop shuts it down.
package localpg

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/daemon/localpg/child"
)

const (
	superuser       = "postgres"
	defaultDatabase = "postgres"
	stopTimeout     = 2 * time.Minute
)

// What the folder holds.
const (
	dataFolder   = "data"
	setupFolder  = "setup"
	passwordFile = "password"
	portFile     = "port"
	logFile      = "postgres.log"
	// changeLock is held while the server is being started or stopped.
	changeLock = "change.lock"
	// usersLock is shared by all who are between Start and Stop.
	usersLock = "users.lock"
	// serverLock is inherited by each of the server's processes, so it is free only when all are gone.
	serverLock = "server.lock"
)

// Options say where and how to run the server.
type Options struct {
	// Dir holds the data, the password and the log. It is created if it is missing.
	Dir string
	// Bin is the folder of the postgres and initdb programs. By default installed ones are looked for.
	Bin string
	// Download allows fetching Postgres when no fitting version is installed.
	Download bool
	// Settings are server settings, by name. They apply only if this process is the one to start the server.
	Settings map[string]string
	// Env has more environment variables for the server, each as "NAME=value".
	Env []string
	// DieWithProcess has Linux end the server when this process is killed.
	// Otherwise the server lives on, and the next Start takes it over.
	DieWithProcess bool
}

// Server is one process's use of a running server. It is safe for concurrent use.
type Server struct {
	options  Options
	password string
	port     int

	mu sync.Mutex
	// use holds usersLock, and is nil after Stop.
	use *os.File
}

// Start returns once the folder's server accepts connections. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Server, error) {
	s := &Server{options: options}
	if err := s.start(ctx); err != nil {
		return nil, fmt.Errorf("embedded Postgres in %s: %w", options.Dir, err)
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	if s.options.Dir == "" {
		return errors.New("no folder was named")
	}
	if s.options.Dir, err = filepath.Abs(s.options.Dir); err != nil {
		return err
	}
	if err := os.MkdirAll(s.options.Dir, 0o700); err != nil {
		return err
	}
	return s.change(ctx, func() error {
		if s.password, err = s.readPassword(); err != nil {
			return err
		}
		return s.join(ctx)
	})
}

// URL connects to the default database as the superuser. It holds the password.
func (s *Server) URL() string { return s.DatabaseURL(defaultDatabase) }

// DatabaseURL is URL for another database.
func (s *Server) DatabaseURL(name string) string { return s.urlAt(s.port, name) }

// Port is the loopback port. A folder keeps its port for as long as nothing else takes it.
func (s *Server) Port() int { return s.port }

// CreateDatabase makes a database unless it exists, and returns its URL.
func (s *Server) CreateDatabase(ctx context.Context, name string) (string, error) {
	conn, err := pgconn.Connect(ctx, s.URL())
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	err = conn.Exec(ctx, "create database "+pgx.Identifier{name}.Sanitize()).Close()
	const duplicateDatabase, uniqueViolation = "42P04", "23505"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && (refusal.Code == duplicateDatabase || refusal.Code == uniqueViolation) {
		err = nil
	}
	return s.DatabaseURL(name), err
}

// Stop ends this use of the server, and shuts it down if no one else uses it. A second call does nothing.
func (s *Server) Stop() error { return s.leave(syscall.SIGINT) }

// Crash is Stop with no orderly shutdown: the next start must recover from the write-ahead log.
func (s *Server) Crash() error { return s.leave(syscall.SIGQUIT) }

// Restart shuts the server down if it is running, whoever uses it, and starts it on the same port.
// It may follow Stop or Crash.
func (s *Server) Restart(ctx context.Context) error {
	return s.change(ctx, func() error {
		if err := s.shutDown(ctx, syscall.SIGINT); err != nil {
			return err
		}
		return s.join(ctx)
	})
}

func (s *Server) join(ctx context.Context) (err error) {
	if err := s.ensureRunning(ctx); err != nil {
		return err
	}
	if s.use == nil {
		s.use, err = waitForLock(ctx, s.path(usersLock), syscall.LOCK_SH)
	}
	return err
}

func (s *Server) leave(signal syscall.Signal) error {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	return s.change(ctx, func() error {
		if s.use == nil {
			return nil
		}
		unlock(s.use)
		s.use = nil
		if used, err := isLocked(s.path(usersLock)); used || err != nil {
			return err
		}
		return s.shutDown(ctx, signal)
	})
}

// change runs step while no one else, in any process, starts or stops the server.
func (s *Server) change(ctx context.Context, step func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	lock, err := waitForLock(ctx, s.path(changeLock), syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock(lock)
	return step()
}

func (s *Server) path(names ...string) string {
	return filepath.Join(s.options.Dir, filepath.Join(names...))
}

func (s *Server) urlAt(port int, database string) string {
	address := url.URL{
		Scheme: "postgres", User: url.UserPassword(superuser, s.password),
		Host: child.Address(port), Path: "/" + database, RawQuery: "sslmode=disable",
	}
	return address.String()
}
