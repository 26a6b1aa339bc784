package localpg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/daemon/localpg/child"
)

const pidFile = "postmaster.pid"

// postmaster is what the server says of itself in its pid file.
type postmaster struct {
	pid, port int
	ready     bool
}

func (s *Server) readPostmaster() (p postmaster) {
	text, _ := os.ReadFile(s.path(dataFolder, pidFile))
	if lines := strings.Split(string(text), "\n"); len(lines) >= 8 {
		p.pid, _ = strconv.Atoi(lines[0])
		p.port, _ = strconv.Atoi(lines[3])
		p.ready = strings.TrimSpace(lines[7]) == "ready"
	}
	return p
}

// ensureRunning attaches to the folder's server, or starts one once all the processes of the previous one have exited.
func (s *Server) ensureRunning(ctx context.Context) error {
	return poll(ctx, func() (bool, error) {
		running, err := isLocked(s.path(serverLock))
		if err != nil {
			return false, err
		}
		if !running {
			return true, s.launch(ctx)
		}
		return s.attach(ctx)
	})
}

// attach reports whether the running server accepts connections yet.
func (s *Server) attach(ctx context.Context) (bool, error) {
	p := s.readPostmaster()
	if !p.ready {
		return false, nil
	}
	conn, err := pgconn.Connect(ctx, s.urlAt(p.port, defaultDatabase))
	if err != nil {
		const cannotConnectNow = "57P03"
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code != cannotConnectNow {
			return false, refusal
		}
		return false, nil
	}
	if s.port == 0 {
		s.port = p.port
	}
	return true, conn.Close(ctx)
}

func (s *Server) launch(ctx context.Context) error {
	bin, err := s.programs(ctx)
	if err != nil {
		return err
	}
	if err := s.initialize(ctx, bin); err != nil {
		return err
	}
	// After a kill, the pid in the pid file may belong to another process by now, which would keep Postgres from
	// starting. So the file is removed, unless its port is still in use. That may be a server that was started by hand,
	// which Postgres must be able to detect.
	if stale := s.readPostmaster(); stale.port == 0 || child.PortIsFree(stale.port) {
		_ = os.Remove(s.path(dataFolder, pidFile))
	}
	if s.port != 0 {
		return s.launchOn(ctx, bin, s.port)
	}
	text, _ := os.ReadFile(s.path(portFile))
	port, _ := strconv.Atoi(string(text))
	for attempt := 0; ; attempt++ {
		if port == 0 || attempt > 0 {
			if port, err = child.FreePort(); err != nil {
				return err
			}
		}
		if err := s.launchOn(ctx, bin, port); !errors.Is(err, child.ErrPortTaken) || attempt == 5 {
			return err
		}
	}
}

func (s *Server) launchOn(ctx context.Context, bin string, port int) error {
	if err := os.WriteFile(s.path(portFile), []byte(strconv.Itoa(port)), 0o600); err != nil {
		return err
	}
	_ = os.Rename(s.path(logFile), s.path(logFile+".old"))
	log, err := os.OpenFile(s.path(logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	data, err := openWorkFolder(s.path(dataFolder))
	if err != nil {
		return err
	}
	defer data.Close()
	lock, err := waitForLock(ctx, s.path(serverLock), syscall.LOCK_EX)
	if err != nil {
		return err
	}
	defer lock.Close()

	args := []string{"-D", data.path}
	for name, value := range s.options.Settings {
		args = append(args, "-c", name+"="+value)
	}
	args = append(args, "-p", strconv.Itoa(port), "-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=")
	cmd := data.command(context.WithoutCancel(ctx), bin, "postgres", args...)
	cmd.Env = append(cmd.Env, s.options.Env...)
	cmd.ExtraFiles = append(cmd.ExtraFiles, lock)
	cmd.Stdout, cmd.Stderr = log, log
	exited, err := child.Start(cmd, s.options.DieWithProcess)
	if err != nil {
		return data.explain(err)
	}
	err = poll(ctx, func() (bool, error) {
		select {
		case <-exited:
			return false, child.Failure("postgres", log.Name())
		default:
			if s.readPostmaster().pid != cmd.Process.Pid {
				return false, nil
			}
			return s.attach(ctx)
		}
	})
	if err != nil {
		_ = cmd.Process.Signal(syscall.SIGQUIT)
		<-exited
	}
	return err
}

// shutDown returns once all of the server's processes are gone.
func (s *Server) shutDown(ctx context.Context, signal syscall.Signal) error {
	signalled := false
	err := poll(ctx, func() (bool, error) {
		running, err := isLocked(s.path(serverLock))
		if !running || err != nil {
			return true, err
		}
		if pid := s.readPostmaster().pid; pid > 0 && !signalled {
			signalled = true
			if err := syscall.Kill(pid, signal); !errors.Is(err, syscall.ESRCH) {
				return false, err
			}
		}
		return false, nil
	})
	if err != nil {
		return fmt.Errorf("stop Postgres in %s: %w", s.options.Dir, err)
	}
	return nil
}
