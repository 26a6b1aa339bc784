package localpg

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
)

// readPassword returns the superuser's password. For a folder that has no data yet, it first makes and stores a new
// one.
func (s *Server) readPassword() (string, error) {
	if s.dataVersion() == "" {
		password := rand.Text()
		file, err := os.OpenFile(s.path(passwordFile), os.O_CREATE|os.O_WRONLY|os.O_TRUNC|os.O_SYNC, 0o600)
		if err != nil {
			return "", err
		}
		_, err = fmt.Fprintln(file, password)
		return password, errors.Join(err, file.Close())
	}
	text, err := os.ReadFile(s.path(passwordFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("the folder has data but no %q file; put the password of the user %q back there", passwordFile, superuser)
	}
	return strings.TrimSpace(string(text)), err
}

// dataVersion is the major version that the data needs, or empty if there is no data.
func (s *Server) dataVersion() string {
	text, _ := os.ReadFile(s.path(dataFolder, "PG_VERSION"))
	return strings.TrimSpace(string(text))
}

// initialize makes the data folder unless it exists. It appears whole or not at all.
func (s *Server) initialize(ctx context.Context, bin string) error {
	if s.dataVersion() != "" {
		return nil
	}
	if err := os.RemoveAll(s.path(setupFolder)); err != nil {
		return err
	}
	if err := os.Mkdir(s.path(setupFolder), 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(s.path(setupFolder))
	if err := os.WriteFile(s.path(setupFolder, passwordFile), []byte(s.password), 0o600); err != nil {
		return err
	}
	setup, err := openWorkFolder(s.path(setupFolder))
	if err != nil {
		return err
	}
	defer setup.Close()

	locale := "C.UTF-8"
	if runtime.GOOS == "darwin" {
		locale = "en_US.UTF-8"
	}
	args := []string{
		"--pgdata", setup.path + "/" + dataFolder, "--pwfile", setup.path + "/" + passwordFile,
		"--username", superuser, "--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", locale,
	}
	if s.options.Settings["fsync"] == "off" {
		args = append(args, "--no-sync")
	}
	if output, err := setup.command(ctx, bin, "initdb", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", setup.explain(err), output)
	}
	return os.Rename(s.path(setupFolder, dataFolder), s.path(dataFolder))
}
