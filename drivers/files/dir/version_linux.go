package dir

import (
	"io/fs"
	"strconv"
	"syscall"
)

// version is the time of the file's last change of any kind. Unlike the modification time, no copy can set it.
func version(info fs.FileInfo) string {
	return strconv.FormatInt(info.Sys().(*syscall.Stat_t).Ctim.Nano(), 10)
}
