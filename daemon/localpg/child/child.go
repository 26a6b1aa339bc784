// Package child starts a local server process and finds it a port.
package child

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// Start runs cmd in a session of its own, so that a Ctrl-C meant for this process does not reach it.
// With tied set, Linux kills it when this process dies. The channel is closed once it has exited.
func Start(cmd *exec.Cmd, tied bool) (<-chan struct{}, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	if tied {
		tie(cmd.SysProcAttr)
	}
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Linux sends the signal when the thread that started the child exits, so this thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	return exited, <-started
}

// Address is a port on loopback, as host:port.
func Address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// PortIsFree reports whether a server could listen on this loopback port.
func PortIsFree(port int) bool {
	listener, err := net.Listen("tcp", Address(port))
	return err == nil && listener.Close() == nil
}

// FreePort picks an unused loopback port. It lies below the range from which outgoing
// connections get theirs, so none of them takes it while a server restarts.
func FreePort() (int, error) {
	for range 100 {
		if port := 10000 + rand.IntN(22000); PortIsFree(port) {
			return port, nil
		}
	}
	return 0, errors.New("found no free port on 127.0.0.1")
}

// ErrPortTaken says that another process took a server's port first.
var ErrPortTaken = errors.New("its port is in use")

// Failure explains, from the end of its log, why a server exited while starting.
func Failure(program, logFile string) error {
	log, _ := os.ReadFile(logFile)
	tail := strings.TrimSpace(string(log[max(0, len(log)-2000):]))
	if strings.Contains(tail, "Address already in use") {
		return fmt.Errorf("%s did not start: %w", program, ErrPortTaken)
	}
	return fmt.Errorf("%s did not start; %s ends with:\n%s", program, logFile, tail)
}
