package localpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// nobody is the id of the user and the group "nobody". Postgres refuses to run as root, so root runs it as that user.
const nobody = 65534

// workFolder is a folder that a Postgres program works in.
type workFolder struct {
	*os.File
	// path is the path by which the Postgres program reaches the folder.
	path   string
	asRoot bool
}

// openWorkFolder opens a folder. If this process is root, it also makes the user "nobody" the folder's owner.
func openWorkFolder(path string) (*workFolder, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	folder := &workFolder{File: file, path: path, asRoot: os.Geteuid() == 0}
	if !folder.asRoot {
		return folder, nil
	}
	if runtime.GOOS == "linux" {
		// Through an inherited file descriptor, the user "nobody" can reach the folder even if it may not enter the
		// folder's parents.
		folder.path = "/proc/self/fd/3"
	}
	if err := giveToNobody(path); err != nil {
		file.Close()
		return nil, err
	}
	return folder, nil
}

func giveToNobody(path string) error {
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	if info, err := root.Stat("."); err != nil || info.Sys().(*syscall.Stat_t).Uid == nobody {
		return err
	}
	err = fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		return root.Lchown(name, nobody, nobody)
	})
	if err != nil {
		return err
	}
	// The folder itself comes last, since its owner is the sign that the work is done.
	return root.Lchown(".", nobody, nobody)
}

func (f *workFolder) command(ctx context.Context, bin, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(bin, program), args...)
	cmd.Dir = "/"
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !strings.HasPrefix(entry, "PATH=") && !strings.HasPrefix(entry, "LD_LIBRARY_PATH=")
	})
	cmd.Env = append(cmd.Env, "TZ=UTC", "LC_ALL=C")
	if f.asRoot {
		cmd.ExtraFiles = []*os.File{f.File}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (f *workFolder) explain(err error) error {
	if f.asRoot && errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf(`%w (Postgres cannot run as root, so the user "nobody" must be able to run it)`, err)
	}
	return err
}
