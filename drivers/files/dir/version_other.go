//go:build !linux

package dir

import "io/fs"

func version(fs.FileInfo) string { return "" }
