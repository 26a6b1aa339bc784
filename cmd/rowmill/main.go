// Command rowmill keeps Postgres warehouse tables in step with queries on other systems.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
)

// version is set for a release, with -ldflags "-X main.version=…".
var version string

const (
	exitFailed    = 1
	exitWrongCall = 2
)

// wrongCall is a fault in the arguments or the config.
type wrongCall struct{ error }

func (e wrongCall) Unwrap() error { return e.error }

func wrongCallf(format string, args ...any) error { return wrongCall{fmt.Errorf(format, args...)} }

// errReported is a failure that the command has already shown.
var errReported = errors.New("failed")

func main() {
	// By default a panic exits with 2, which a supervisor takes for a wrong config and does not restart. Now it ends with SIGABRT.
	debug.SetTraceback("crash")
	ctx, abort := onSignals()
	os.Exit(execute(ctx, &app{out: os.Stdout, errs: os.Stderr, abort: abort}, os.Args[1:]))
}

// onSignals ends the context at the first SIGINT or SIGTERM, and closes abort at the second. A third kills the process.
func onSignals() (ctx context.Context, abort <-chan struct{}) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	ctx, stop := context.WithCancel(context.Background())
	second := make(chan struct{})
	go func() {
		<-signals
		stop()
		<-signals
		close(second)
		signal.Stop(signals)
	}()
	return ctx, second
}

// execute runs a command line, and returns its exit status.
func execute(ctx context.Context, a *app, args []string) int {
	defer a.close()
	// An error may quote an argument that was meant for --warehouse.
	for _, arg := range args {
		a.secrets.AddAddress(arg)
		if _, value, isFlag := strings.Cut(arg, "="); isFlag {
			a.secrets.AddAddress(value)
		}
	}
	a.secrets.AddAddress(os.Getenv("ROWMILL_WAREHOUSE"))
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	a.explain(a.errs, err)
	if !a.started {
		fmt.Fprintf(a.errs, "See \"%s --help\".\n", cmd.CommandPath())
		return exitWrongCall
	}
	if _, ok := errors.AsType[wrongCall](err); ok {
		return exitWrongCall
	}
	return exitFailed
}

func (a *app) explain(out io.Writer, err error) {
	text := drivers.Describe(err)
	if refusal, ok := err.(*pgconn.PgError); ok { //nolint:errorlint // A wrapped one has context that must be kept.
		text = refusal.Message
		if refusal.Hint != "" {
			text += "\n" + refusal.Hint
		}
	}
	switch {
	case errors.Is(err, errReported):
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(out, "rowmill: interrupted")
	default:
		fmt.Fprintln(out, "rowmill:", a.secrets.Redact(text))
	}
}

func buildVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok && version == "" {
		return build.Main.Version
	}
	return version
}
