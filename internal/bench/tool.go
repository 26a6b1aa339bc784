package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

type role string

const (
	roleRowmill role = "rowmill"
	roleFloor   role = "floor"
	rolePeer    role = "peer"
)

// tool is a program to time.
type tool struct {
	name    string
	role    role
	program string
	// env is added to the environment.
	env         []string
	versionArgs []string
	can         func(benchCase) bool
	// isCurrent is the condition that the current versions in its history table meet.
	isCurrent string
	// command returns what to time, and writes the files it needs into the job's folder.
	command func(*job) ([]string, error)
	// stream returns what follows a log until it is interrupted.
	stream func(*job) []string
}

// job is one tool's work on one case, with a warehouse database and a folder of its own.
type job struct {
	benchCase
	tool      *tool
	source    *source
	urls      []string
	warehouse *database
	dir       string
	// loaded says that the first load has been done.
	loaded bool
	// since is just past the highest time key loaded, for a tool that keeps no cursor.
	since string
}

func (j *job) write(name, text string) error {
	return os.WriteFile(filepath.Join(j.dir, name), []byte(text), 0o600)
}

// noTelemetry is given to every program, whichever it is.
var noTelemetry = []string{"INGESTR_DISABLE_TELEMETRY=true", "DISABLE_TELEMETRY=true", "RUNTIME__DLTHUB_TELEMETRY=false", "DO_NOT_TRACK=1"}

// environment keeps the user's settings and credentials from all but rowmill, which may be tuned through its own.
func (t *tool) environment(dir string) []string {
	env := []string{"PATH=" + os.Getenv("PATH")}
	if t.role == roleRowmill {
		env = os.Environ()
	}
	return slices.Concat(env, []string{"HOME=" + dir, "TMPDIR=" + dir, "TZ=UTC", "LC_ALL=C.UTF-8"}, t.env, noTelemetry)
}

var versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)

func (t *tool) version(ctx context.Context, dir string) (string, error) {
	args := t.versionArgs
	if args == nil {
		args = []string{"--version"}
	}
	cmd := exec.CommandContext(ctx, t.program, args...)
	cmd.Dir, cmd.Env = dir, t.environment(dir)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s does not run: %w: %s", t.name, err, output)
	}
	if t.role == roleRowmill {
		// Its version may name a commit.
		return strings.TrimPrefix(strings.TrimSpace(string(output)), "rowmill version "), nil
	}
	return string(versionNumber.Find(output)), nil
}

// selectTools takes comma-separated names. With none, it takes every tool that is on PATH.
func selectTools(names string, rowmills []string) (tools []*tool, err error) {
	var wanted []string
	if names != "" {
		wanted = strings.Split(names, ",")
	}
	take := func(name string) bool {
		before := len(wanted)
		wanted = slices.DeleteFunc(wanted, func(w string) bool { return strings.TrimSpace(w) == name })
		return names == "" || len(wanted) < before
	}
	if take("rowmill") {
		for i, program := range rowmills {
			t := rowmillTool(program)
			if len(rowmills) > 1 {
				t.name = fmt.Sprintf("rowmill %d (%s)", i+1, filepath.Base(program))
			}
			tools = append(tools, t)
		}
	}
	for _, t := range []*tool{floorTool(), inPlaceTool(), ingestrTool(), pgcopydbTool(), pgloaderTool(), dltTool(), subscriptionTool()} {
		if !take(t.name) {
			continue
		}
		if t.program, err = exec.LookPath(t.program); err == nil {
			tools = append(tools, t)
		} else if names != "" {
			return nil, fmt.Errorf("%s: %w", t.name, err)
		}
	}
	if len(wanted) > 0 {
		return nil, fmt.Errorf("unknown tool %q; there are rowmill, floor, in-place, ingestr, pgcopydb, pgloader, dlt and subscription", wanted[0])
	}
	return tools, nil
}

func shellScript(script string) []string {
	return []string{"bash", "-e", "-o", "pipefail", "-c", script}
}

func shellLine(args ...string) string {
	quoted := make([]string, len(args))
	for i, arg := range args {
		quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
