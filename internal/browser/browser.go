// Package browser drives a headless Chromium for the tests of the status page.
package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
)

// Tab is one tab of a headless Chromium, driven over its DevTools pipe.
type Tab struct {
	t       *testing.T
	in, out *os.File
	replies *bufio.Reader
	session string
	sent    int
	loaded  bool
	// Complaints are what the console would show, such as a breach of the content security policy.
	Complaints []string
}

// Params are those of a DevTools method.
type Params = map[string]any

// patience is how long a test waits for any one thing. Chromium is slow on a busy machine.
const patience = 3 * time.Minute

// Open starts a browser that ends with the test. It can reach only 127.0.0.1.
func Open(t *testing.T) *Tab {
	t.Helper()
	cmd := exec.Command(testserver.Program(t, "", "chromium"), "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir())
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	commands, in, err := os.Pipe()
	must(t, err)
	out, replies, err := os.Pipe()
	must(t, err)
	defer commands.Close()
	defer replies.Close()
	cmd.ExtraFiles = []*os.File{commands, replies}
	exited := testserver.Process(t, cmd)
	t.Cleanup(func() {
		// It ends of itself when the pipe closes, and then leaves its folder alone.
		in.Close()
		select {
		case <-exited:
		case <-time.After(time.Minute):
		}
		out.Close()
	})

	b := &Tab{t: t, in: in, out: out, replies: bufio.NewReader(out)}
	var tab struct{ TargetID, SessionID string }
	b.Call("Target.createTarget", Params{"url": "about:blank"}, &tab)
	b.Call("Target.attachToTarget", Params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.Call("Page.enable", Params{}, nil)
	b.Call("Log.enable", Params{}, nil)
	b.startPaused()
	return b
}

type message struct {
	ID            int
	Method        string
	Params        json.RawMessage
	Result, Error json.RawMessage
}

func (b *Tab) receive() (m message) {
	b.t.Helper()
	must(b.t, b.out.SetReadDeadline(time.Now().Add(patience)))
	text, err := b.replies.ReadBytes(0)
	must(b.t, err)
	must(b.t, json.Unmarshal(text[:len(text)-1], &m))
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Log.entryAdded":
		b.Complaints = append(b.Complaints, string(m.Params))
	}
	return m
}

// Call calls a DevTools method, and decodes its result unless result is nil.
func (b *Tab) Call(method string, params Params, result any) {
	b.t.Helper()
	b.sent++
	request := Params{"id": b.sent, "method": method, "params": params}
	if b.session != "" {
		request["sessionId"] = b.session
	}
	text, err := json.Marshal(request)
	must(b.t, err)
	_, err = b.in.Write(append(text, 0))
	must(b.t, err)
	var reply message
	for reply.ID != b.sent {
		reply = b.receive()
	}
	if reply.Error != nil {
		b.t.Fatalf("%s: %s", method, reply.Error)
	}
	if result != nil {
		must(b.t, json.Unmarshal(reply.Result, result))
	}
}

// Eval returns the value of a script as text. In it, $ finds an element and $$ all.
func (b *Tab) Eval(script string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	b.Call("Runtime.evaluate", Params{"expression": "String(" + script + ")", "includeCommandLineAPI": true}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", script, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

// Want checks the value of a script.
func (b *Tab) Want(script, value string) {
	b.t.Helper()
	if got := b.Eval(script); got != value {
		b.t.Errorf("%s\n got %q\nwant %q", script, got, value)
	}
}

// Await waits until a script has a value.
func (b *Tab) Await(script, value string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); b.Eval(script) != value; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s\n got %q\nwant %q", script, b.Eval(script), value)
		}
	}
}

// Follow runs a script that leads to another page, and waits until that has loaded.
func (b *Tab) Follow(script string) {
	b.t.Helper()
	b.loaded = false
	for b.Eval(script); !b.loaded; {
		b.receive()
	}
}

// Visit opens a URL.
func (b *Tab) Visit(url string) {
	b.t.Helper()
	b.Follow(fmt.Sprintf(`location = %q`, url))
}

// Emulate sets the width of the screen, and the color scheme: "light" or "dark".
func (b *Tab) Emulate(width int, scheme string) {
	b.Call("Emulation.setDeviceMetricsOverride", Params{"width": width, "height": 860, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.Call("Emulation.setEmulatedMedia", Params{"features": []Params{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
