package mysql_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	client "github.com/go-sql-driver/mysql"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/drivers/mysql"
	"github.com/rowmill/rowmill/internal/testserver"
)

func selectOne(t *testing.T) drivers.Query {
	return drivers.Query{Selection: drivertest.Text(t, "select 1 as one")}
}

// A plugin takes different steps with and without TLS, and again once the server has cached the password.
func TestLoginWithEachPlugin(t *testing.T) {
	t.Parallel()
	db := testserver.MySQL(t)
	for _, plugin := range []string{"caching_sha2_password", "sha256_password"} {
		for i, option := range []string{"", "tls=skip-verify&compress=true", "tls=false"} {
			user := fmt.Sprint(plugin, i)
			db.Exec(fmt.Sprintf("create user %[1]s identified with %[2]s by 'p4ss-word'; grant select on * to %[1]s", user, plugin))
			for range 2 {
				source := open(t, fmt.Sprintf("mysql://%s:p4ss-word@%s/%s?%s", user, db.Address(), db.Name, option))
				cipher := drivertest.MustRead(t, source, drivers.Query{Selection: drivertest.Text(t, "show session status like 'Ssl_cipher'")}).Row(0).Field(1)
				if encrypted := len(cipher) > 0; encrypted != (option != "tls=false") {
					t.Errorf("%s with %q has the cipher %q", plugin, option, cipher)
				}
			}
		}
	}
}

func TestRefusedDatabaseNamesTheGrant(t *testing.T) {
	onEach(t, func(t *testing.T, db *testserver.Database) {
		user := "bare_" + db.Name
		db.Exec("create user " + user)
		source := open(t, fmt.Sprintf("mysql://%s@%s/%s", user, db.Address(), db.Name))
		_, err := drivertest.Read(t.Context(), source, selectOne(t))
		_, statement, found := strings.Cut(fmt.Sprint(err), "run: ")
		if !found {
			t.Fatalf("the error is %v", err)
		}
		db.Exec(statement)
		expect(t, source, selectOne(t), "1")
	})
}

func TestServerIsVerified(t *testing.T) {
	t.Parallel()
	db := testserver.MySQL(t)
	var unverified *tls.CertificateVerificationError
	if _, err := drivertest.Read(t.Context(), open(t, db.URL+"?tls=true"), selectOne(t)); !errors.As(err, &unverified) || drivers.IsRetryable(err) {
		t.Errorf("a certificate of the server's own making gave %v", err)
	}

	// That certificate names no host, so only its signature can be checked.
	authority, err := os.ReadFile(filepath.Join(db.Rows("select @@datadir")[0], "ca.pem"))
	if err != nil {
		t.Fatal(err)
	}
	roots, checked := x509.NewCertPool(), false
	roots.AppendCertsFromPEM(authority)
	err = client.RegisterTLSConfig("own", &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		checked = true
		_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots})
		return err
	}})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, open(t, db.URL+"?tls=own"), selectOne(t), "1")
	if !checked {
		t.Error("the server's certificate was not checked")
	}

	if _, err := drivertest.Read(t.Context(), open(t, testserver.MariaDB(t).URL+"?tls=skip-verify"), selectOne(t)); !errors.Is(err, client.ErrNoTLS) {
		t.Errorf("a server without TLS gave %v", err)
	}
}

func TestServerThatFailsTheLogin(t *testing.T) {
	t.Parallel()
	for want, serve := range map[string]func(net.Conn){
		"the connection was lost": func(server net.Conn) { server.Close() },
		"deadline exceeded":       func(net.Conn) {},
		"Too many connections":    func(server net.Conn) { _, _ = server.Write([]byte("\x17\x00\x00\x00\xff\x10\x04Too many connections")) },
	} {
		dial := func(context.Context, string, string) (net.Conn, error) {
			ours, theirs := net.Pipe()
			go serve(theirs)
			return ours, nil
		}
		address := "mysql://reader@localhost/shop"
		if want == "deadline exceeded" {
			address += "?timeout=20ms"
		}
		_, err := drivertest.Open(t, mysql.Driver, drivers.Settings{URL: address, Dial: dial}).Begin(t.Context())
		if !drivers.IsRetryable(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a retryable error with %q", err, want)
		}
	}
}
