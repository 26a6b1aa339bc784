package localpg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// tryLock takes an flock on a file, or returns nil if another process holds it. The kernel frees a lock when its
// holders die.
func tryLock(path string, how int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, nil
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return file, nil
}

// unlock frees the lock at once. Closing alone would not while a forked child still has the file open.
func unlock(file *os.File) {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	file.Close()
}

func isLocked(path string) (bool, error) {
	file, err := tryLock(path, syscall.LOCK_EX)
	if file != nil {
		unlock(file)
	}
	return file == nil, err
}

func waitForLock(ctx context.Context, path string, how int) (file *os.File, err error) {
	err = poll(ctx, func() (bool, error) {
		file, err = tryLock(path, how)
		return file != nil, err
	})
	return file, err
}

func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(15 * time.Millisecond):
		}
	}
}
