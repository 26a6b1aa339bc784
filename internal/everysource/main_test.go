package everysource

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/BurntSushi/toml"

	// "go test" cannot see what the build reads, and would keep a result after these have changed.
	_ "github.com/rowmill/rowmill/daemon"
	_ "github.com/rowmill/rowmill/drivers/all"
	"github.com/rowmill/rowmill/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// keys is a table of the config.
type keys = map[string]any

func build(t *testing.T) string {
	binary := filepath.Join(t.TempDir(), "rowmill")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../cmd/rowmill").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return binary
}

// configure returns what runs a command that must succeed.
func configure(t *testing.T, binary string, warehouse *testserver.Database, config keys) func(args ...string) string {
	run := configureFallible(t, binary, warehouse, config)
	return func(args ...string) string {
		t.Helper()
		output, err := run(args...)
		if err != nil {
			t.Fatalf("rowmill %v: %v\n%s", args, err, output)
		}
		return output
	}
}

// configureFallible returns what runs a command that may fail. No command may leave anything in the home folder.
func configureFallible(t *testing.T, binary string, warehouse *testserver.Database, config keys) func(args ...string) (string, error) {
	conf, home := t.TempDir(), t.TempDir()
	text, err := toml.Marshal(config)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(conf, "events.toml"), text, 0o600))
	return func(args ...string) (string, error) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), binary, args...)
		cmd.Env = []string{"HOME=" + home, "TZ=Asia/Kolkata", "ROWMILL_CONF=" + conf, "ROWMILL_WAREHOUSE=" + warehouse.URL, "ROWMILL_WORKERS=2"}
		output, err := cmd.CombinedOutput()
		if left, err := os.ReadDir(home); err != nil || len(left) > 0 {
			t.Fatalf("rowmill %v left %v in the home folder (%v)", args, left, err)
		}
		return string(output), err
	}
}
