// Package bastion reaches a source through an SSH server, as "ssh -L" does. A source that has a [source.NAME.ssh] table
// in the config makes its connections with [Tunnel.Dial].
package bastion

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/sshclient"
)

const keepaliveEvery = 15 * time.Second

// Tunnel shares one SSH connection among a source's connections, and makes it
// anew when it breaks. It is safe for concurrent use.
type Tunnel struct {
	settings config.SSH
	// client holds the connection, or nil. Taking it from the channel locks it.
	client chan *ssh.Client
}

// New returns a Tunnel that connects when it is first used.
func New(settings config.SSH) *Tunnel {
	t := &Tunnel{settings: settings, client: make(chan *ssh.Client, 1)}
	t.client <- nil
	return t
}

// Dial connects to address as the bastion sees it.
func (t *Tunnel) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	var client *ssh.Client
	select {
	case client = <-t.client:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var err error
	if client == nil {
		client, err = t.connect(ctx)
	}
	t.client <- client
	if err != nil {
		return nil, fmt.Errorf("ssh %s: %w", t.settings.Host, err)
	}

	channel, err := client.DialContext(ctx, network, address)
	if err != nil {
		err = fmt.Errorf("ssh %s: reaching %s: %w", t.settings.Host, address, err)
		if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok && refusal.Reason == ssh.Prohibited {
			return nil, err
		}
		return nil, drivers.Retryable(err)
	}
	return withDeadlines(channel), nil
}

// Close ends the SSH connection, and all that lead through it.
func (t *Tunnel) Close() {
	client := <-t.client
	t.client <- nil
	if client != nil {
		client.Close()
	}
}

// connect opens the SSH connection. It reads the key and known_hosts each time, so that a change of them needs no
// reload.
func (t *Tunnel) connect(ctx context.Context) (*ssh.Client, error) {
	key, err := sshclient.ReadKey(t.settings.KeyFile, t.settings.Passphrase)
	if err != nil {
		return nil, err
	}
	login := sshclient.Login{Host: t.settings.Host, User: t.settings.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, KnownHosts: t.settings.KnownHosts}
	client, err := login.Connect(ctx)
	if err != nil {
		return nil, err
	}
	go t.keepAlive(client)
	return client, nil
}

// keepAlive closes a client whose server has gone silent, and forgets it once it is closed.
func (t *Tunnel) keepAlive(client *ssh.Client) {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = client.Wait()
	}()
	for {
		select {
		case <-time.After(keepaliveEvery):
			silent := time.AfterFunc(4*keepaliveEvery, func() { client.Close() })
			_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil)
			silent.Stop()
		case <-closed:
			current := <-t.client
			if current == client {
				current = nil
			}
			t.client <- current
			return
		}
	}
}

// withDeadlines puts a pipe in front of an SSH channel. A channel has no
// deadlines, and database clients interrupt a query by setting one.
func withDeadlines(channel net.Conn) net.Conn {
	near, far := net.Pipe()
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
		from.Close()
	}
	go relay(channel, far)
	go relay(far, channel)
	return near
}
