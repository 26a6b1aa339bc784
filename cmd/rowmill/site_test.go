package main

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

// asRowmill makes the test binary run main, so that tests have real processes to signal without a build.
const asRowmill = "TEST_AS_ROWMILL"

func TestMain(m *testing.M) {
	if os.Getenv(asRowmill) != "" {
		main()
	}
	// These tests mostly wait for other processes, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	testserver.Main(m)
}

// site is a working folder with a conf.d, a warehouse, and a source "shop" whose table items has three rows.
type site struct {
	t                 *testing.T
	dir               string
	env               []string
	warehouse, source *testserver.Database
}

const shopSource = "[source.shop]\nurl = \"${SHOP_URL}\"\n"

func newSite(t *testing.T, datasets string) *site {
	t.Helper()
	return newSiteOn(t, testwarehouse.New, datasets)
}

// newUnmigratedSite is a site whose warehouse does not have the schema rowmill yet.
func newUnmigratedSite(t *testing.T, datasets string) *site {
	t.Helper()
	return newSiteOn(t, testserver.Postgres, datasets)
}

func newSiteOn(t *testing.T, newWarehouse func(testing.TB) *testserver.Database, datasets string) *site {
	t.Helper()
	t.Parallel()
	s := &site{t: t, dir: t.TempDir(), warehouse: newWarehouse(t), source: testserver.Postgres(t)}
	s.env = []string{"ROWMILL_WAREHOUSE=" + s.warehouse.URL, "SHOP_URL=" + s.source.URL}
	s.source.Exec(`create table items (id int primary key, name text); insert into items values (1, 'lamp'), (2, 'stool'), (3, 'tray');
		create view gated as select id, name from items, pg_advisory_xact_lock_shared(7)`)
	s.write("conf.d/shop.toml", shopSource)
	s.write("conf.d/datasets.toml", datasets)
	return s
}

// dataset defines a dataset of the source "shop". A table "gated" can be held up with closeGate.
func dataset(name, table, strategy string, more ...string) string {
	return fmt.Sprintf("[dataset.%s]\nsource = 'shop'\ntable = '%s'\nstrategy = '%s'\n%s\n", name, table, strategy, strings.Join(more, "\n"))
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) write(name, text string) {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o755))
	s.must(os.WriteFile(path, []byte(text), 0o600))
}

// closeGate makes every read of the view gated wait until open is called.
func (s *site) closeGate() (open func()) {
	s.t.Helper()
	conn, err := pgx.Connect(s.t.Context(), s.source.URL)
	s.must(err)
	_, err = conn.Exec(s.t.Context(), `select pg_advisory_lock(7)`)
	s.must(err)
	open = func() { conn.Close(s.t.Context()) }
	s.t.Cleanup(open)
	return open
}

func (s *site) awaitAtGate(readers int) {
	s.t.Helper()
	s.awaitIn(s.source, `select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'advisory'`, fmt.Sprint(readers))
}

func (s *site) want(query string, rows ...string) {
	s.t.Helper()
	if got := s.warehouse.Rows(query); !slices.Equal(got, rows) {
		s.t.Fatalf("%s\n got %q\nwant %q", query, got, rows)
	}
}

func (s *site) await(query string, rows ...string) {
	s.t.Helper()
	s.awaitIn(s.warehouse, query, rows...)
}

func (s *site) awaitIn(db *testserver.Database, query string, rows ...string) {
	s.t.Helper()
	eventually(s.t, func() error {
		got, err := db.Query(s.t.Context(), query)
		if err == nil && !slices.Equal(got, rows) {
			err = fmt.Errorf("%s\n got %q\nwant %q", query, got, rows)
		}
		return err
	})
}

const patience = time.Minute

func eventually(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// transcript is what a process has printed so far.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// process is a running rowmill.
type process struct {
	*site
	cmd *exec.Cmd
	// printed is stdout and stderr together.
	stdout, printed transcript
	exited          <-chan struct{}
}

func (s *site) start(args ...string) *process {
	s.t.Helper()
	binary, err := os.Executable()
	s.must(err)
	p := &process{site: s, cmd: exec.Command(binary, args...)}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ROWMILL_") })
	// A higher GOGC lets most commands end without a garbage collection.
	p.cmd.Dir, p.cmd.Env = s.dir, slices.Concat(inherited, s.env, []string{asRowmill + "=1", "GOGC=400"})
	p.cmd.Stdout, p.cmd.Stderr = io.MultiWriter(&p.stdout, &p.printed), &p.printed
	s.t.Cleanup(func() {
		if s.t.Failed() {
			s.t.Logf("rowmill %s\n%s", strings.Join(args, " "), &p.printed)
		}
	})
	p.exited = testserver.Process(s.t, p.cmd)
	return p
}

// run checks a command's exit status, and that it prints each of the texts.
func (s *site) run(command string, status int, texts ...string) *process {
	s.t.Helper()
	return s.start(strings.Fields(command)...).exits(status, texts...)
}

func (p *process) exits(status int, texts ...string) *process {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%q did not exit", p.cmd.Args[1:])
	}
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("%q exited with %d, not %d", p.cmd.Args[1:], got, status)
	}
	for _, text := range texts {
		if !strings.Contains(p.printed.String(), text) {
			p.t.Fatalf("%q did not print %q", p.cmd.Args[1:], text)
		}
	}
	return p
}

func (p *process) signal(signal syscall.Signal) *process {
	p.t.Helper()
	p.must(p.cmd.Process.Signal(signal))
	return p
}

// prints waits until the process has printed a match, and returns its last group.
func (p *process) prints(pattern string) string {
	p.t.Helper()
	var match []string
	eventually(p.t, func() error {
		if match = regexp.MustCompile(pattern).FindStringSubmatch(p.printed.String()); match == nil {
			return fmt.Errorf("%q did not print %q", p.cmd.Args[1:], pattern)
		}
		return nil
	})
	return match[len(match)-1]
}

// daemon starts a daemon, and waits until it is ready.
func (s *site) daemon(args ...string) *process {
	s.t.Helper()
	p := s.start(append([]string{"run", "--listen", "127.0.0.1:0"}, args...)...)
	p.serves("/readyz", http.StatusOK, "ready")
	return p
}

// serves waits until a daemon answers so, and returns the body.
func (p *process) serves(path string, status int, text string) string {
	p.t.Helper()
	url := "http://" + p.prints(`address"?[=:]"?([\d.:]+)`) + path
	var body []byte
	eventually(p.t, func() error {
		reply, err := http.Get(url)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if body, err = io.ReadAll(reply.Body); reply.StatusCode != status || !bytes.Contains(body, []byte(text)) {
			return cmp.Or(err, fmt.Errorf("%s: want %d with %q, got %s:\n%s", path, status, text, reply.Status, body))
		}
		return nil
	})
	return string(body)
}

// works reports whether the process has the running job.
func (p *process) works() bool {
	return len(p.warehouse.Rows(fmt.Sprintf(`select id from rowmill.jobs where state = 'running' and process like '%% %d %%'`, p.cmd.Process.Pid))) > 0
}
