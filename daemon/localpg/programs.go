package localpg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

// oldestVersion is the oldest Postgres that can be a warehouse.
const oldestVersion = 15

// installations are where package managers put Postgres without adding it to PATH.
var installations = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

var downloads = map[string]embedded.PostgresVersion{
	"": embedded.V18, "15": embedded.V15, "16": embedded.V16, "17": embedded.V17, "18": embedded.V18,
}

// programs is the folder of the Postgres programs that fit the data.
func (s *Server) programs(ctx context.Context) (string, error) {
	version := s.dataVersion()
	if bin := s.options.Bin; bin != "" {
		if version != "" && strconv.Itoa(majorVersion(ctx, bin)) != version {
			return "", fmt.Errorf("the data needs Postgres %s, which is not what %s holds", version, bin)
		}
		return filepath.Abs(bin)
	}
	if bin := installed(ctx, version); bin != "" {
		return bin, nil
	}
	missing := fmt.Errorf("no Postgres %d or later is installed; install one, or add its programs to PATH", oldestVersion)
	if version != "" {
		missing = fmt.Errorf("the data needs Postgres %s; install that version, or add its programs to PATH", version)
	}
	release, offered := downloads[version]
	if !s.options.Download || !offered {
		return "", missing
	}
	bin, err := download(ctx, release)
	if err != nil {
		return "", fmt.Errorf("%w (downloading it failed: %w)", missing, err)
	}
	return bin, nil
}

// installed finds the given major version or, given none, the newest.
func installed(ctx context.Context, version string) (best string) {
	folders := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range installations {
		matches, _ := filepath.Glob(pattern)
		folders = append(folders, matches...)
	}
	newest := oldestVersion - 1
	for _, bin := range folders {
		if !filepath.IsAbs(bin) {
			continue
		}
		major := majorVersion(ctx, bin)
		if major > newest && (version == "" || version == strconv.Itoa(major)) {
			best, newest = bin, major
		}
	}
	return best
}

var versionOutput = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// majorVersion is 0 for a folder that holds no server.
func majorVersion(ctx context.Context, bin string) int {
	if _, err := exec.LookPath(filepath.Join(bin, "initdb")); err != nil {
		return 0
	}
	output, _ := exec.CommandContext(ctx, filepath.Join(bin, "postgres"), "--version").Output()
	match := versionOutput.FindSubmatch(output)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(string(match[1]))
	return major
}

func download(ctx context.Context, release embedded.PostgresVersion) (string, error) {
	var provider embedded.DownloadProvider
	if os.Geteuid() == 0 {
		// Root's own cache is closed to the user who runs the server.
		provider.CacheDir = "/var/cache/rowmill"
	}
	installation, err := provider.Acquire(ctx, embedded.BinaryRequest{Version: release, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return "", err
	}
	// The library makes its folders accessible only to their owner.
	for dir := installation.Dir; provider.CacheDir != "" && strings.HasPrefix(dir, provider.CacheDir); dir = filepath.Dir(dir) {
		if err := os.Chmod(dir, 0o755); err != nil {
			return "", errors.Join(err, installation.Release())
		}
	}
	// The lease only guards against pruning the cache, which rowmill never does.
	return filepath.Join(installation.Dir, "bin"), installation.Release()
}
