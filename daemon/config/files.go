package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rowmill/rowmill/drivers"
)

// walk finds the TOML files under a folder.
type walk struct {
	*loader
	files   []string
	entries int
	// visited holds real paths, so that a loop of links ends and no file counts twice.
	visited map[string]bool
}

func (l *loader) findFiles(dir string) []string {
	info, err := os.Stat(dir)
	if err != nil {
		message := "cannot read the config folder: " + cause(err).Error()
		if errors.Is(err, fs.ErrNotExist) {
			message += `; name yours with --conf, or try "rowmill demo", which needs none`
		}
		l.add(&node{file: dir}, "", message)
		return nil
	}
	if !info.IsDir() {
		return []string{dir}
	}
	root, err := filepath.Abs(dir)
	w := &walk{loader: l, visited: map[string]bool{}}
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err == nil {
		err = w.folder(dir, root, 0)
	}
	if err != nil {
		l.add(&node{file: dir}, "", err.Error())
		return nil
	}
	return w.files
}

// folder collects the TOML files under a folder. It returns an error only if a limit is exceeded, and adds a fault for
// anything else.
func (w *walk) folder(dir, realDir string, depth int) error {
	if w.visited[realDir] {
		return nil
	}
	w.visited[realDir] = true
	if depth > maxFolderDepth {
		return fmt.Errorf("folders are nested more than %d deep at %s", maxFolderDepth, dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		w.unreadable(dir, err)
	}
	if w.entries += len(entries); w.entries > maxEntries {
		return fmt.Errorf("more than %d files and folders are under it; is it the config folder?", maxEntries)
	}
	for _, entry := range entries {
		// Skipping hidden names also skips the folder ..data of a Kubernetes ConfigMap. Its files are found through the
		// links beside it.
		name := entry.Name()
		if strings.HasPrefix(name, ".") || strings.HasPrefix(name, "#") || strings.HasSuffix(name, "~") || name == "lost+found" {
			continue
		}
		path, target, isDir := filepath.Join(dir, name), filepath.Join(realDir, name), entry.IsDir()
		isTOML := strings.EqualFold(filepath.Ext(name), ".toml")
		if entry.Type()&fs.ModeSymlink != 0 {
			info, err := os.Stat(target)
			if err == nil {
				isDir = info.IsDir()
				target, err = filepath.EvalSymlinks(target)
			}
			if err != nil {
				// A broken link that may lead to datasets is a fault. Ignoring it would remove those datasets.
				if isTOML || filepath.Ext(name) == "" || filepath.Ext(name) == ".d" {
					w.unreadable(path, err)
				}
				continue
			}
		}
		if isDir {
			if err := w.folder(path, target, depth+1); err != nil {
				return err
			}
		} else if isTOML && !w.visited[target] {
			w.visited[target] = true
			if w.files = append(w.files, path); len(w.files) > maxFiles {
				return fmt.Errorf("more than %d TOML files are under it", maxFiles)
			}
		}
	}
	return nil
}

func (l *loader) unreadable(path string, err error) {
	l.incomplete = true
	l.add(&node{file: path}, "", "cannot be read: "+cause(err).Error())
}

// readText reads UTF-8 or, after a byte-order mark, UTF-16.
func (l *loader) readText(path string, limit int) (string, error) {
	// Opening a pipe could wait for ever.
	if info, err := os.Stat(path); err != nil {
		return "", cause(err)
	} else if !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", cause(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return "", cause(err)
	}
	if len(data) > limit {
		return "", fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	if err := l.count(len(data)); err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(data), err
}

// readLines is readText for a file whose line endings must not matter.
func (l *loader) readLines(path string, limit int) (string, error) {
	text, err := l.readText(path, limit)
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), err
}

var errTooLarge = fmt.Errorf("the configuration is larger than the limit of %d MiB in all", maxTotalSize>>20)

func (l *loader) count(bytes int) error {
	if l.size += bytes; l.size > maxTotalSize {
		return errTooLarge
	}
	return nil
}

// cause is a file error without the operation and path.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// resolve makes a path in a TOML file absolute.
func (d decoder) resolve(path string) string { return drivers.Resolve(d.dir, path) }
