// Package testbinary builds rowmill for the tests that run it as a user does. A package that uses it has
//
//	func TestMain(m *testing.M) { os.Exit(testbinary.Finish(testserver.Run(m))) }
package testbinary

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/rowmill/rowmill/internal/testserver"
)

// LinkerFlags are passed to the build. A TestMain may set them.
var LinkerFlags string

// buildFolder holds the binary. It is empty until a test has asked for one.
var buildFolder string

// Path is where the binary is. The first call builds it, with the tag "lite", and with the race detector if the tests have it.
func Path(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Finish removes the binary once the tests have run, and passes on their exit status.
func Finish(status int) int {
	_ = os.RemoveAll(buildFolder)
	return status
}

var build = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("go list: %w", err)
	}
	repository := strings.TrimSpace(string(module))
	if err := readFolders(repository); err != nil {
		return "", err
	}
	buildFolder, err = os.MkdirTemp("", "rowmill-build-")
	if err != nil {
		return "", err
	}
	path := filepath.Join(buildFolder, "rowmill")
	race := fmt.Sprintf("-race=%t", testserver.RaceEnabled())
	output, err := exec.Command("go", "build", race, "-tags", "lite", "-ldflags", LinkerFlags, "-o", path, filepath.Join(repository, "cmd", "rowmill")).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
})

// readFolders makes the tests depend on the whole repository. "go test" keeps a
// result until a folder that the test read has changed, and cannot see what the build reads.
func readFolders(repository string) error {
	return filepath.WalkDir(repository, func(name string, entry fs.DirEntry, _ error) error {
		if name != repository && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
}
