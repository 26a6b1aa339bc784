package files_test

import (
	"crypto/ed25519"
	"errors"
	"net"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/rowmill/rowmill/drivers"
	sftpdriver "github.com/rowmill/rowmill/drivers/files/sftp"
)

// serveSFTP serves one connection, with a folder as the user's home.
func serveSFTP(conn net.Conn, config *ssh.ServerConfig, home string) {
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil || (<-requests).Reply(true, nil) != nil {
			return
		}
		if server, err := sftp.NewServer(channel, sftp.ReadOnly(), sftp.WithServerWorkingDirectory(home)); err == nil {
			_ = server.Serve()
		}
	}
}

// OpenSSH takes only the passwords of the machine's own users, so this test has a server of its own.
func TestAnSFTPPassword(t *testing.T) {
	t.Parallel()
	const password = "open@sesame"
	judge := func(given string) (*ssh.Permissions, error) {
		if given != password {
			return nil, errors.New("wrong password")
		}
		return &ssh.Permissions{}, nil
	}
	for name, config := range map[string]*ssh.ServerConfig{
		"plain": {PasswordCallback: func(_ ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) { return judge(string(given)) }},
		"plain, with an offer to prompt that is not kept": {
			PasswordCallback: func(_ ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) { return judge(string(given)) },
			KeyboardInteractiveCallback: func(ssh.ConnMetadata, ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
				return nil, errors.New("there is nothing to ask")
			},
		},
		"prompted": {KeyboardInteractiveCallback: func(_ ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, err := ask("", "", []string{"Password: "}, []bool{false})
			if err != nil {
				return nil, err
			}
			return judge(answers[0])
		}},
	} {
		t.Run(name, func(t *testing.T) {
			_, private, err := ed25519.GenerateKey(nil)
			must(t, err)
			hostKey, err := ssh.NewSignerFromKey(private)
			must(t, err)
			config.AddHostKey(hostKey)
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			t.Cleanup(func() { listener.Close() })
			p, home := inFolder(t)
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					go serveSFTP(conn, config, home)
				}
			}()

			address := listener.Addr().String()
			p.driver, p.settings = sftpdriver.Driver, drivers.Settings{Dir: t.TempDir(), URL: "sftp://ann:" + password + "@" + address + "/~/outbox?known_hosts=hosts"}
			p.trust(address, string(ssh.MarshalAuthorizedKey(hostKey.PublicKey())))
			p.put("outbox/a.csv", "id\n1\n")
			s := p.begin()
			p.reads(s, p.list(s, "*.csv", "a.csv"), "1|a.csv")
			p.settings.Password = "another"
			_, err = p.connect()
			wantError(t, err, "unable to authenticate")
		})
	}
}
