// Package sshclient logs in to an SSH server whose host key is in a known_hosts file. It serves bastions and SFTP sources.
package sshclient

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/rowmill/rowmill/drivers"
)

const handshakeTimeout = 20 * time.Second

// Login says where to log in, and how.
type Login struct {
	// Host is host:port.
	Host, User string
	Auth       []ssh.AuthMethod
	// KnownHosts is the file that has the host's key. It is read at each Connect.
	KnownHosts string
	// Dial, if set, makes the connection.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Connect logs in. The context bounds only that.
func (l Login) Connect(ctx context.Context) (*ssh.Client, error) {
	verify, err := knownhosts.New(l.KnownHosts)
	if err != nil {
		return nil, fmt.Errorf("known_hosts: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	dial := l.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	conn, err := dial(ctx, "tcp", l.Host)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	// The key is looked up by the host's name. The library also wants an address, which a connection through a bastion lacks.
	verifyByName := func(host string, _ net.Addr, key ssh.PublicKey) error { return verify(host, &net.TCPAddr{}, key) }
	session, channels, requests, err := ssh.NewClientConn(conn, l.Host, &ssh.ClientConfig{
		User:              l.User,
		Auth:              l.Auth,
		HostKeyCallback:   verifyByName,
		HostKeyAlgorithms: knownAlgorithms(verifyByName, l.Host),
	})
	if err != nil {
		return nil, l.explain(err)
	}
	return ssh.NewClient(session, channels, requests), nil
}

// ReadKey reads a private key. The passphrase is used only if the key is encrypted.
func ReadKey(path, passphrase string) (key ssh.Signer, err error) {
	pem, err := os.ReadFile(path)
	if err == nil {
		key, err = ssh.ParsePrivateKey(pem)
	}
	if _, encrypted := errors.AsType[*ssh.PassphraseMissingError](err); encrypted && passphrase != "" {
		key, err = ssh.ParsePrivateKeyWithPassphrase(pem, []byte(passphrase))
	}
	if err != nil {
		return nil, fmt.Errorf("key_file %s: %w", path, err)
	}
	return key, nil
}

func (l Login) explain(err error) error {
	mismatch, ok := errors.AsType[*knownhosts.KeyError](err)
	switch {
	case ok && len(mismatch.Want) == 0:
		return fmt.Errorf("its host key is not in %s; check the key that ssh-keyscan prints, and add it", l.KnownHosts)
	case ok:
		return fmt.Errorf("its host key is not the one at %s:%d; if the key was meant to change, replace that line",
			mismatch.Want[0].Filename, mismatch.Want[0].Line)
	// OpenSSH without PAM offers to prompt for the password, and then refuses at once. The library has no error type for that.
	case strings.Contains(err.Error(), "unexpected message type 51 "):
		return fmt.Errorf("unable to authenticate: the server refused the password of user %q", l.User)
	case errors.Is(err, io.EOF):
		return drivers.Retryable(err)
	default:
		return err
	}
}

// knownAlgorithms has the server show a kind of key that known_hosts lists for it; left to
// itself it may pick another, which would look like a changed key. Nil allows every kind.
func knownAlgorithms(verify ssh.HostKeyCallback, host string) (algorithms []string) {
	noKey, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil
	}
	mismatch, ok := errors.AsType[*knownhosts.KeyError](verify(host, nil, noKey))
	if !ok {
		return nil
	}
	for _, known := range mismatch.Want {
		if kind := known.Key.Type(); kind == ssh.KeyAlgoRSA {
			algorithms = append(algorithms, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			algorithms = append(algorithms, kind)
		}
	}
	if algorithms == nil {
		return nil
	}
	return append(algorithms, ssh.SupportedAlgorithms().HostKeys...)
}
