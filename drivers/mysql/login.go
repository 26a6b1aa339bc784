package mysql

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"

	client "github.com/go-sql-driver/mysql"
)

// endpoint is a server, and how to log in to it.
type endpoint struct {
	config *client.Config
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

// logIn connects, and has go-sql-driver log in through a relay. The connection is then ours alone.
func (e endpoint) logIn(ctx context.Context) (*conn, error) {
	socket, err := e.dial(ctx, e.config.Net, e.config.Addr)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	r := &relay{server: socket, serverTLS: e.config.TLS}
	err = e.logInThrough(ctx, r)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = socket.Close()
		return nil, e.adviseGrant(err)
	}
	return &conn{wire: wire{socket: r.server}, endpoint: e, handshake: r.handshake}, nil
}

var accountName = regexp.MustCompile(`'[^']*'@'[^']*'`)

// adviseGrant adds the remedy to the refusal of a database. The server refuses one that does not exist in the same words.
func (e endpoint) adviseGrant(err error) error {
	account := accountName.FindString(err.Error())
	if !isRefusal(err, errDatabaseDenied) || account == "" {
		return err
	}
	return fmt.Errorf("%w; if that database exists, run: grant select on %s.* to %s", err, quote(e.config.DBName), account)
}

func (e endpoint) logInThrough(ctx context.Context, r *relay) error {
	libraryEnd, relayEnd := net.Pipe()
	config := e.config.Clone()
	config.DialFunc = func(context.Context, string, string) (net.Conn, error) { return libraryEnd, nil }
	if config.TLS != nil {
		// This TLS ends at the relay, within this process. The relay verifies the server.
		config.TLS = &tls.Config{InsecureSkipVerify: true}
	}
	connector, err := client.NewConnector(config)
	if err != nil {
		return err
	}
	r.library = relayEnd
	relayed := make(chan error, 1)
	go func() {
		relayed <- r.run(ctx)
		_ = relayEnd.Close()
	}()
	session, err := connector.Connect(ctx)
	// The pipe is closed first, so that the library's goodbye does not reach the server.
	_ = libraryEnd.Close()
	if err == nil {
		_ = session.Close()
	}
	if cause := <-relayed; !errors.Is(cause, errLibraryHungUp) {
		return cause
	}
	return err
}
