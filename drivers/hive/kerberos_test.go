package hive

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/drivertest"
	"github.com/rowmill/rowmill/internal/testserver"
)

const realmConfig = `[libdefaults]
default_realm = ROWMILL.TEST
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1
[realms]
ROWMILL.TEST = {
kdc = 127.0.0.1:%[1]d
kdc_listen = 127.0.0.1:%[1]d
kdc_tcp_listen = 127.0.0.1:%[1]d
database_name = %[2]s/principals
key_stash_file = %[2]s/stash
}
`

// startKDC runs the MIT KDC that conda-forge installs along with MongoDB. The folder it returns has krb5.conf and the keytabs.
func startKDC(t *testing.T) string {
	programs, dir := filepath.Join(testserver.Program(t, "mongo", "mongod"), "../../sbin"), t.TempDir()
	if _, err := os.Stat(filepath.Join(programs, "krb5kdc")); err != nil {
		programs = filepath.Dir(testserver.Program(t, "", "krb5kdc"))
	}
	config := filepath.Join(dir, "krb5.conf")
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(programs, name), args...)
		cmd.Dir, cmd.Env = dir, []string{"KRB5_CONFIG=" + config, "KRB5_KDC_PROFILE=" + config}
		return cmd
	}
	configure := func(port int) { must(t, os.WriteFile(config, fmt.Appendf(nil, realmConfig, port, dir), 0o600)) }
	configure(1)
	for _, cmd := range []*exec.Cmd{
		command("kdb5_util", "create", "-s", "-P", "master-key"),
		command("kadmin.local", "addprinc", "-randkey", "hive/localhost"),
		command("kadmin.local", "ktadd", "-k", "hive.keytab", "hive/localhost"),
		command("kadmin.local", "addprinc", "+requires_preauth", "-pw", "reader-secret", "reader"),
		command("kadmin.local", "ktadd", "-norandkey", "-k", "reader.keytab", "reader"),
	} {
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, output)
		}
	}
	testserver.Listener(t, dir, func(port int) *exec.Cmd {
		configure(port)
		return command("krb5kdc", "-n")
	})
	return dir
}

func TestKerberos(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	dir := startKDC(t)
	address := testserver.Spark(t, map[string]string{
		"hive.server2.authentication":                    "KERBEROS",
		"hive.server2.authentication.kerberos.principal": "hive/localhost@ROWMILL.TEST",
		"hive.server2.authentication.kerberos.keytab":    filepath.Join(dir, "hive.keytab"),
	}, "-Djava.security.krb5.conf="+filepath.Join(dir, "krb5.conf"), "-Dspark.hadoop.hadoop.security.authentication=kerberos")
	open := func(login, options string) drivers.Source {
		return drivertest.Open(t, Driver, drivers.Settings{URL: "hive://" + login + "@" + address + "?krb5Conf=krb5.conf&" + options, Dir: dir})
	}
	const principal = "principal=hive/localhost@ROWMILL.TEST"
	wantLines(t, open("reader", principal+"&keytab=reader.keytab"), "select current_user() as name", "reader")
	wantLines(t, open("reader%40ROWMILL.TEST:reader-secret", principal), "select 1 as n", "1")
	wantLasting(t, open("reader:wrong-secret", principal), "", "PREAUTH_FAILED")
	wantLasting(t, open("reader", principal+"&keytab=krb5.conf"), "", "not a keytab")
	wantLasting(t, open("reader:reader-secret", "auth=ldap"), "", "refused the login")
}
