package faults

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rowmill/rowmill/internal/testbinary"
	"github.com/rowmill/rowmill/internal/testserver"
)

// site is a working folder with a conf.d, a TMPDIR, and a log for each process that ran there.
type site struct {
	t         *testing.T
	dir       string
	env       []string
	warehouse *testserver.Database
}

func newSite(t *testing.T, warehouse *testserver.Database) *site {
	t.Helper()
	dir, err := os.MkdirTemp(t.ArtifactDir(), "site-")
	must(t, err)
	s := &site{t: t, dir: dir, warehouse: warehouse}
	for _, folder := range []string{"conf.d", "tmp", "logs"} {
		must(t, os.Mkdir(s.path(folder), 0o700))
	}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "ROWMILL_") })
	s.env = append(inherited, "ROWMILL_WAREHOUSE="+warehouse.URL, "TMPDIR="+s.path("tmp"))
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// write replaces a file in one step, so that a reload never reads half of it.
func (s *site) write(name, text string) {
	s.t.Helper()
	must(s.t, os.WriteFile(s.path("draft"), []byte(text), 0o600))
	must(s.t, os.Rename(s.path("draft"), s.path(name)))
}

func (s *site) want(query string, rows ...string) {
	s.t.Helper()
	if got := s.warehouse.Rows(query); !slices.Equal(got, rows) {
		s.t.Errorf("%s\n got %q\nwant %q", query, got, rows)
	}
}

// logs is all that the site's processes have printed.
func (s *site) logs() string {
	s.t.Helper()
	files, err := os.ReadDir(s.path("logs"))
	must(s.t, err)
	var all []byte
	for _, file := range files {
		text, err := os.ReadFile(s.path("logs/" + file.Name()))
		must(s.t, err)
		all = append(all, text...)
	}
	return string(all)
}

// process is a running rowmill.
type process struct {
	*exec.Cmd
	t      *testing.T
	log    string
	exited <-chan struct{}
}

func (s *site) start(args ...string) *process {
	s.t.Helper()
	program := testbinary.Path(s.t)
	log, err := os.CreateTemp(s.path("logs"), args[0]+"-*.log")
	must(s.t, err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, s.env, log, log
	return &process{Cmd: cmd, t: s.t, log: log.Name(), exited: testserver.Process(s.t, cmd)}
}

func (s *site) daemon(args ...string) *process {
	s.t.Helper()
	return s.start(append([]string{"run", "--listen", "127.0.0.1:0"}, args...)...)
}

func (p *process) printed() string {
	p.t.Helper()
	text, err := os.ReadFile(p.log)
	must(p.t, err)
	return string(text)
}

func (p *process) ended() error {
	select {
	case <-p.exited:
		return nil
	default:
		return fmt.Errorf("%q is still running", p.Args[1:])
	}
}

func (p *process) kill() {
	p.t.Helper()
	must(p.t, p.Process.Kill())
	p.exits(-1)
}

// reload waits until the daemon has set up its signals, as a supervisor would.
func (p *process) reload() {
	p.prints("listening")
	must(p.t, p.Process.Signal(syscall.SIGHUP))
}

// isNamed reports whether a session's application_name is the process's.
func (p *process) isNamed(application string) bool {
	return strings.Contains(application, fmt.Sprintf(" %d ", p.Process.Pid))
}

// exits waits for the process to end with this status, and returns what it printed.
func (p *process) exits(status int) string {
	p.t.Helper()
	if err := poll(p.ended); err != nil || p.ProcessState.ExitCode() != status {
		p.t.Fatalf("%q did not exit with %d: %v\n%s", p.Args[1:], status, cmp.Or(err, error(&exec.ExitError{ProcessState: p.ProcessState})), p.printed())
	}
	return p.printed()
}

// prints waits until the process has printed a match, and returns its last group.
func (p *process) prints(pattern string) string {
	p.t.Helper()
	var match []string
	_ = poll(func() error {
		running := p.ended()
		if match = regexp.MustCompile(pattern).FindStringSubmatch(p.printed()); match != nil {
			return nil
		}
		return running
	})
	if match == nil {
		p.t.Fatalf("%q did not print %q:\n%s", p.Args[1:], pattern, p.printed())
	}
	return match[len(match)-1]
}

// get returns a daemon's page, which must have this status.
func (p *process) get(path string, status int) string {
	p.t.Helper()
	reply, err := http.Get("http://" + p.prints(`address"?[=:]"?([\d.:]+)`) + path)
	must(p.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != status {
		p.t.Fatalf("%s: %s, %v\n%s", path, reply.Status, err, body)
	}
	return string(body)
}
