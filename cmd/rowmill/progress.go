package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/riverqueue/river/rivertype"
	"golang.org/x/term"

	"github.com/rowmill/rowmill/daemon/jobs"
)

const (
	// A job that is over within quietFor shows no progress at all.
	quietFor        = 500 * time.Millisecond
	plainLinesEvery = 10 * time.Second
	mostLines       = 10
)

// progress shows the jobs under way: redrawn in place on a terminal, and as plain lines now and then elsewhere.
type progress struct {
	out io.Writer
	// width is 0 unless out is a terminal.
	width int
	due   time.Time
	drawn int
	// rates are fixed when a dataset's count moves, which is less often than it is drawn.
	rates map[string]rate
}

type rate struct {
	rows      int64
	perSecond float64
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out, due: time.Now().Add(plainLinesEvery)}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 1 {
			p.width, p.due = width, time.Now().Add(quietFor)
		}
	}
	return p
}

func (p *progress) show(open []jobs.Status) {
	lines := p.describe(open)
	if time.Now().Before(p.due) {
		return
	}
	p.clear()
	for _, line := range lines {
		// A line that wrapped could not be cleared.
		if runes := []rune(line); p.width > 0 && len(runes) >= p.width {
			line = string(runes[:p.width-1])
		}
		fmt.Fprintln(p.out, line)
	}
	if p.width > 0 {
		p.drawn = len(lines)
	} else {
		p.due = time.Now().Add(plainLinesEvery)
	}
}

// clear makes way for a line that is to stay.
func (p *progress) clear() {
	fmt.Fprint(p.out, strings.Repeat("\x1b[1A\x1b[2K", p.drawn))
	p.drawn = 0
}

func (p *progress) describe(open []jobs.Status) (lines []string) {
	rates, unshown := map[string]rate{}, len(open)
	for _, job := range open {
		if job.State != rivertype.JobStateRunning || len(lines) >= mostLines {
			continue
		}
		unshown--
		before := len(lines)
		for _, member := range job.Progress {
			if member.Rows == 0 || len(lines) >= mostLines {
				continue
			}
			r := p.rates[member.Dataset]
			if r.rows != member.Rows {
				r = rate{member.Rows, float64(member.Rows) / job.Elapsed.Seconds()}
			}
			rates[member.Dataset] = r
			lines = append(lines, describeRows(member, job.Elapsed, r.perSecond))
		}
		if len(lines) == before {
			// Some sources give no row until they have fetched them all.
			doing := "working"
			if job.Kind.Fetches() {
				doing = "fetching"
			}
			lines = append(lines, fmt.Sprintf("%s: %s, %s so far", job.Unit, doing, job.Elapsed.Round(time.Second)))
		}
	}
	p.rates = rates
	for _, job := range open {
		switch {
		case len(lines) >= mostLines || job.State == rivertype.JobStateRunning:
		case job.Blocker != "":
			unshown--
			lines = append(lines, fmt.Sprintf("%s: still waiting for the lock of %s", job.Unit, printable(job.Blocker)))
		case job.Holder != "":
			unshown--
			lines = append(lines, fmt.Sprintf("%s: waiting for %s", job.Unit, printable(job.Holder)))
		case job.Behind != "":
			unshown--
			lines = append(lines, fmt.Sprintf("%s: waiting for %s, which is older", job.Unit, job.Behind))
		case job.State == rivertype.JobStateRetryable && job.DueIn > 0:
			unshown--
			lines = append(lines, fmt.Sprintf("%s: next attempt in %s", job.Unit, max(job.DueIn.Round(time.Second), time.Second)))
		}
	}
	switch {
	case unshown > 0 && lines == nil:
		lines = append(lines, plural(unshown, "job")+" waiting")
	case unshown > 0:
		lines = append(lines, fmt.Sprintf("and %d more", unshown))
	}
	return lines
}

func describeRows(member jobs.Progress, elapsed time.Duration, perSecond float64) string {
	line := fmt.Sprintf("%s: %s in %s", member.Dataset, plural(member.Rows, "row"), elapsed.Round(time.Second))
	if perSecond > 0 {
		line += fmt.Sprintf(", %s rows/s", humanize.Comma(int64(perSecond)))
		if left := member.Expected - member.Rows; left > 0 {
			line += fmt.Sprintf(", about %s left", time.Duration(float64(left)/perSecond+1)*time.Second)
		}
	}
	return line
}
