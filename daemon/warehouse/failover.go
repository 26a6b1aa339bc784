package warehouse

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// isReadOnly reports whether the connection's server is a standby or is set to be read-only. It needs no round trip,
// since a server reports both settings whenever they change.
func isReadOnly(conn *pgconn.PgConn) bool {
	return conn.ParameterStatus("in_hot_standby") == "on" || conn.ParameterStatus("default_transaction_read_only") == "on"
}

// requireWritable rejects a read-only server, so that pgx tries the next host in the URL.
func requireWritable(_ context.Context, conn *pgconn.PgConn) error {
	if isReadOnly(conn) {
		return errors.New("the server is read-only")
	}
	return nil
}

// sessions tracks the open connections of all of a warehouse's pools. After a failover it closes those that stayed on
// the old server. A connection that only listens or holds a lock would otherwise never notice.
//
// A read-only server can still be used, as "rowmill status" on a standby does. But each connection to one is handed out
// only once, so that the next connection finds the new primary as soon as the address points to it.
type sessions struct {
	mu   sync.Mutex
	open map[*pgconn.PgConn]*session
}

type session struct {
	socket net.Conn
	// readOnly says that the server was read-only when the connection was made.
	readOnly bool
	used     bool
}

// add registers a new connection. If it is writable, any failover is over, so the read-only connections are closed.
func (s *sessions) add(conn *pgconn.PgConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	added := &session{socket: conn.Conn(), readOnly: isReadOnly(conn)}
	if !added.readOnly {
		s.end(func(other *session) bool { return other.readOnly })
	}
	s.open[conn] = added
	go func() {
		<-conn.CleanupDone()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, conn)
	}()
}

// admit reports whether a pool may hand the connection out.
func (s *sessions) admit(conn *pgconn.PgConn) bool {
	s.noticeDemotion(conn)
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.open[conn]
	if known == nil || known.readOnly && known.used {
		return false
	}
	known.used = true
	return true
}

// noticeDemotion closes all the sessions that began on a writable server, if conn has seen that server turn read-only.
// conn must not be in use.
func (s *sessions) noticeDemotion(conn *pgconn.PgConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.open[conn]; known != nil && !known.readOnly && isReadOnly(conn) {
		s.end(func(other *session) bool { return !other.readOnly })
	}
}

// end closes the sockets of some sessions. Whoever uses one gets an error of the network, and connects again.
func (s *sessions) end(matches func(*session) bool) {
	for conn, other := range s.open {
		if matches(other) {
			delete(s.open, conn)
			go other.socket.Close()
		}
	}
}
