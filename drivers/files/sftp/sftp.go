// Package sftp reads the files of an SFTP server.
package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/dsn"
	"github.com/rowmill/rowmill/drivers/files"
	"github.com/rowmill/rowmill/drivers/sshclient"
)

// Driver reads a folder such as sftp://acme@files.example.com/outbox.
var Driver = drivers.Driver{Name: "sftp", Schemes: []string{"sftp"}, Open: open}

// server is a source's URL, taken apart.
type server struct {
	login sshclient.Login
	// password is also the passphrase of the key, if that is encrypted.
	password, keyFile string
	folder            string
}

func open(settings drivers.Settings) (drivers.Source, error) {
	if err := settings.RefuseUnused(); err != nil {
		return nil, err
	}
	s, err := parse(settings)
	if err != nil {
		return nil, &drivers.SettingError{Key: "url", Err: err}
	}
	return files.NewSource(s.connect), nil
}

func parse(settings drivers.Settings) (server, error) {
	address, err := dsn.Parse(settings.URL)
	if err != nil || address.Hosts == "" || address.User.Username() == "" {
		return server{}, errors.New("must be a URL such as sftp://user@files.example.com/outbox")
	}
	host := address.Hosts
	if _, _, err := net.SplitHostPort(host); err != nil {
		host = net.JoinHostPort(strings.Trim(host, "[]"), "22")
	}
	password, _ := address.User.Password()
	s := server{
		login:    sshclient.Login{Host: host, User: address.User.Username(), KnownHosts: drivers.Resolve(settings.Dir, "~/.ssh/known_hosts"), Dial: settings.Dial},
		password: cmp.Or(settings.Password, password),
		folder:   cmp.Or(dsn.Unescape(address.Path), "/~"),
	}
	if rest, inHome := strings.CutPrefix(s.folder+"/", "/~/"); inHome {
		s.folder = "./" + rest
	}
	for _, p := range address.Parameters() {
		switch p.Name {
		case "key_file":
			s.keyFile = drivers.Resolve(settings.Dir, p.Value)
		case "known_hosts":
			s.login.KnownHosts = drivers.Resolve(settings.Dir, p.Value)
		default:
			return server{}, fmt.Errorf("has the unknown parameter %q; an SFTP source takes key_file and known_hosts", p.Name)
		}
	}
	if s.password == "" && s.keyFile == "" {
		return server{}, errors.New("needs ?key_file=PATH, or else the source needs a password")
	}
	return s, nil
}

// connect reads the key afresh, so that a changed one needs no reload.
func (s server) connect(ctx context.Context) (files.Store, error) {
	login := s.login
	if s.keyFile != "" {
		key, err := sshclient.ReadKey(s.keyFile, s.password)
		if err != nil {
			return nil, err
		}
		login.Auth = []ssh.AuthMethod{ssh.PublicKeys(key)}
	} else {
		login.Auth = []ssh.AuthMethod{ssh.Password(s.password), ssh.KeyboardInteractive(s.answer)}
	}
	conn, err := login.Connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("sftp %s: %w", login.Host, err)
	}
	return newStore(ctx, conn, s.folder)
}

// answer gives the password to a server that asks for it with a prompt.
func (s server) answer(_, _ string, questions []string, _ []bool) ([]string, error) {
	switch len(questions) {
	case 0:
		return nil, nil
	case 1:
		return []string{s.password}, nil
	default:
		return nil, errors.New("the server asks for more than a password")
	}
}
