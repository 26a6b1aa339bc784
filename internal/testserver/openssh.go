package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowmill/rowmill/daemon/localpg/child"
)

// SSH is a running OpenSSH server, with SFTP, that lets the present user in.
type SSH struct {
	// Address is host:port.
	Address, User string
	// KeyFile has the user's private key. HostKey and OtherKey are public keys, of which only the first is the server's.
	KeyFile, HostKey, OtherKey string
}

// OpenSSH runs a server for this test, with any further lines of its config. It forwards no connection unless they permit that.
// It has two host keys, and HostKey is the one that a client would not choose by itself.
func OpenSSH(t testing.TB, lines ...string) SSH {
	t.Helper()
	sshd, keygen, dir := Program(t, "", "sshd"), Program(t, "", "ssh-keygen"), t.TempDir()
	publicKey := func(name, kind string) string {
		path := filepath.Join(dir, name)
		require(t, exec.Command(keygen, "-q", "-t", kind, "-N", "", "-f", path).Run())
		key, err := os.ReadFile(path + ".pub")
		require(t, err)
		return string(key)
	}
	me, err := user.Current()
	require(t, err)
	publicKey("preferred", "ecdsa")
	s := SSH{User: me.Username, KeyFile: filepath.Join(dir, "client"), HostKey: publicKey("host", "ed25519"), OtherKey: publicKey("client", "ed25519")}

	// For each keyword, the first line counts.
	config := filepath.Join(dir, "sshd_config")
	text := fmt.Sprintf("%s\nHostKey %s/preferred\nHostKey %[2]s/host\nAuthorizedKeysFile %[2]s/client.pub\n"+
		"StrictModes no\nPidFile none\nUsePAM no\nPasswordAuthentication no\nPermitOpen none\nSubsystem sftp internal-sftp\n", strings.Join(lines, "\n"), dir)
	require(t, os.WriteFile(config, []byte(text), 0o600))
	if os.Getuid() == 0 {
		require(t, os.MkdirAll("/run/sshd", 0o755))
	}
	s.Address = Listener(t, dir, func(port int) *exec.Cmd {
		return exec.Command(sshd, "-D", "-e", "-f", config, "-o", "ListenAddress="+child.Address(port))
	})
	return s
}

// KnownHost is the line of a known_hosts file for a key at host:port.
func KnownHost(address, key string) string {
	return "[" + strings.Replace(address, ":", "]:", 1) + " " + key
}
