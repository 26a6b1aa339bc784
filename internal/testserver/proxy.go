package testserver

import (
	"bytes"
	"net"
	"sync"
	"testing"
	"time"
)

// Direction is one way through a Proxy.
type Direction int

// The directions.
const (
	ToServer Direction = iota
	ToClient
)

// Proxy passes TCP connections on to a server, and makes faults in them on demand.
type Proxy struct {
	listener net.Listener

	mu      sync.Mutex
	target  string
	resumed *sync.Cond
	links   map[*link]struct{}
	stalled bool
	down    bool
	delay   time.Duration
	// budget is the number of bytes left before a cut, or negative for no cut.
	budget [2]int64
	marker []byte
}

type link struct {
	client, server net.Conn
	// mute drops the server's next reply, and the link with it.
	mute bool
}

// NewProxy listens on loopback until the test ends. The target is a host:port.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require(t, err)
	p := &Proxy{listener: listener, target: target, links: map[*link]struct{}{}, budget: [2]int64{-1, -1}}
	p.resumed = sync.NewCond(&p.mu)
	t.Cleanup(func() {
		listener.Close()
		p.Down()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

// Address is the host:port to connect to.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// Redirect passes new connections on to another host:port, as for a server that has come back on another port.
func (p *Proxy) Redirect(target string) { p.set(func() { p.target = target }) }

// Connections is how many are open.
func (p *Proxy) Connections() (n int) {
	p.set(func() { n = len(p.links) })
	return n
}

// Cut closes every open connection. New ones still pass.
func (p *Proxy) Cut() {
	p.set(func() {
		for l := range p.links {
			p.cut(l)
		}
	})
}

// CutAfter lets n more bytes pass in one direction, then closes the connection that carries the next. It acts once.
func (p *Proxy) CutAfter(direction Direction, n int64) { p.set(func() { p.budget[direction] = n }) }

// CutReplyTo lets the next message that holds this text reach the server, and closes the
// connection in place of the reply. With "commit" the client cannot know the outcome. It acts once.
func (p *Proxy) CutReplyTo(text string) { p.set(func() { p.marker = []byte(text) }) }

// Down cuts every connection, and each new one until Resume.
func (p *Proxy) Down() {
	p.set(func() { p.down = true })
	p.Cut()
}

// Stall keeps connections open but passes nothing on, not even a close, until Resume.
func (p *Proxy) Stall() { p.set(func() { p.stalled = true }) }

// Resume ends Stall and Down.
func (p *Proxy) Resume() { p.set(func() { p.stalled, p.down = false, false }) }

// Delay holds each piece of data back for this long, in both directions.
func (p *Proxy) Delay(d time.Duration) { p.set(func() { p.delay = d }) }

func (p *Proxy) set(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.resumed.Broadcast()
}

func (p *Proxy) cut(l *link) {
	l.client.Close()
	l.server.Close()
	delete(p.links, l)
}

func (p *Proxy) serve(client net.Conn) {
	var target string
	p.set(func() { target = p.target })
	server, err := net.Dial("tcp", target)
	if err != nil {
		client.Close()
		return
	}
	l := &link{client: client, server: server}
	p.set(func() {
		p.links[l] = struct{}{}
		if p.down {
			p.cut(l)
		}
	})
	go p.pass(l, ToServer, client, server)
	p.pass(l, ToClient, server, client)
}

func (p *Proxy) pass(l *link, direction Direction, from, to net.Conn) {
	defer p.set(func() { p.cut(l) })
	buffer := make([]byte, 64<<10)
	for {
		n, readErr := from.Read(buffer)
		allowed, delay := p.admit(l, direction, buffer[:n])
		time.Sleep(delay)
		if _, err := to.Write(buffer[:allowed]); err != nil || readErr != nil || allowed < n {
			return
		}
	}
}

// admit waits out a stall, and says how much of data may pass.
func (p *Proxy) admit(l *link, direction Direction, data []byte) (int, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, open := p.links[l]; open && p.stalled; _, open = p.links[l] {
		p.resumed.Wait()
	}
	if direction == ToClient && l.mute {
		return 0, 0
	}
	if direction == ToServer && p.marker != nil && bytes.Contains(data, p.marker) {
		p.marker, l.mute = nil, true
	}
	allowed := int64(len(data))
	if left := p.budget[direction]; left >= 0 {
		p.budget[direction] = left - allowed
		allowed = min(allowed, left)
	}
	return int(allowed), p.delay
}
