package statuspage

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/rowmill/rowmill/internal/testserver"
)

// browser is one tab of a headless Chromium, driven over its DevTools pipe.
type browser struct {
	t       *testing.T
	in      *os.File
	out     *bufio.Reader
	session string
	sent    int
	loaded  bool
	// complaints are what the console would show, such as a breach of the content security policy.
	complaints []string
}

type object = map[string]any

func newBrowser(t *testing.T) *browser {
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
	must(t, out.SetReadDeadline(time.Now().Add(5*time.Minute)))

	b := &browser{t: t, in: in, out: bufio.NewReader(out)}
	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	b.call("Page.enable", object{}, nil)
	b.call("Log.enable", object{}, nil)
	return b
}

type message struct {
	ID            int
	Method        string
	Params        json.RawMessage
	Result, Error json.RawMessage
}

func (b *browser) receive() (m message) {
	b.t.Helper()
	text, err := b.out.ReadBytes(0)
	must(b.t, err)
	must(b.t, json.Unmarshal(text[:len(text)-1], &m))
	switch m.Method {
	case "Page.loadEventFired":
		b.loaded = true
	case "Log.entryAdded":
		b.complaints = append(b.complaints, string(m.Params))
	}
	return m
}

func (b *browser) call(method string, params object, result any) {
	b.t.Helper()
	b.sent++
	request := object{"id": b.sent, "method": method, "params": params}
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

// eval returns the value of a script as text. In it, $ finds an element and $$ all.
func (b *browser) eval(script string) string {
	b.t.Helper()
	var reply struct {
		Result           struct{ Value string }
		ExceptionDetails json.RawMessage
	}
	b.call("Runtime.evaluate", object{"expression": "String(" + script + ")", "includeCommandLineAPI": true}, &reply)
	if reply.ExceptionDetails != nil {
		b.t.Fatalf("%s: %s", script, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

func (b *browser) want(script, value string) {
	b.t.Helper()
	if got := b.eval(script); got != value {
		b.t.Errorf("%s\n got %q\nwant %q", script, got, value)
	}
}

// await waits until a script has a value.
func (b *browser) await(script, value string) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); b.eval(script) != value; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("%s\n got %q\nwant %q", script, b.eval(script), value)
		}
	}
}

// follow runs a script that leads to another page, and waits for that. The page then stays as it is until its pace is set.
func (b *browser) follow(script string) {
	b.t.Helper()
	b.loaded = false
	for b.eval(script); !b.loaded; {
		b.receive()
	}
	b.pace(anHour, anHour)
}

func (b *browser) emulate(width int, scheme string) {
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": 860, "deviceScaleFactor": 1, "mobile": false}, nil)
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}
