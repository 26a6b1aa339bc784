package mysql

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/rowmill/rowmill/drivers/mysql/codec"
)

// handshake is what the two sides said of themselves at login.
type handshake struct {
	// connectionID is the low 32 bits of the number that the other end gave the connection.
	connectionID uint32
	// capabilities are those that the client chose. MariaDB's own are the high 32 bits.
	capabilities uint64
}

const capabilityMySQL, capabilityTLS, capabilityNoEOF, capabilityCachedMetadata = 1, 1 << 11, 1 << 24, 1 << 36

func (h handshake) has(capability uint64) bool { return h.capabilities&capability != 0 }

// relay passes the packets of a login between go-sql-driver and the server, unchanged.
//
// The library has no call that hands over a connection once it has put TLS on it. So when it asks for TLS, the
// relay makes one TLS session with the server, which outlasts the login, and another with the library, which does not.
type relay struct {
	server, library net.Conn
	serverTLS       *tls.Config
	handshake       handshake
}

// fastLogin is the one packet of a login that the server follows with another, without waiting for an answer.
var fastLogin = []byte{1, 3}

// errLibraryHungUp ends the relay, whether the login has succeeded or not.
var errLibraryHungUp = errors.New("the library hung up")

// run passes packets until one side fails or hangs up.
func (r *relay) run(ctx context.Context) error {
	greeting, err := r.passReply()
	if err != nil {
		return err
	}
	answer, err := r.passRequest()
	if err != nil {
		return err
	}
	r.handshake = parseHandshake(greeting, answer)
	if r.handshake.has(capabilityTLS) {
		if err := r.startTLS(ctx); err != nil {
			return err
		}
		// That answer only asked for TLS, and the whole of it follows.
		_, err = r.passRequest()
	}
	for err == nil {
		var reply []byte
		reply, err = r.passReply()
		if err == nil && !bytes.Equal(reply, fastLogin) {
			_, err = r.passRequest()
		}
	}
	return err
}

// passReply passes one packet from the server to the library, and returns its payload.
func (r *relay) passReply() ([]byte, error) {
	packet, err := readPacket(r.server)
	if err != nil {
		return nil, connectionLost(err)
	}
	if _, err := r.library.Write(packet); err != nil {
		return nil, errLibraryHungUp
	}
	return packet[headerSize:], nil
}

// passRequest passes one packet from the library to the server, and returns its payload.
func (r *relay) passRequest() ([]byte, error) {
	packet, err := readPacket(r.library)
	if err != nil {
		return nil, errLibraryHungUp
	}
	if _, err := r.server.Write(packet); err != nil {
		return nil, connectionLost(err)
	}
	return packet[headerSize:], nil
}

// startTLS verifies the server before the library can send anything more.
func (r *relay) startTLS(ctx context.Context) error {
	server := tls.Client(r.server, r.serverTLS)
	if err := server.HandshakeContext(ctx); err != nil {
		return err
	}
	config, err := relayTLS()
	if err != nil {
		return err
	}
	r.server, r.library = server, tls.Server(r.library, config)
	return nil
}

// relayTLS has a certificate that only the library ever sees.
var relayTLS = sync.OnceValues(func() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		// A pipe has no buffer, so a ticket that nobody reads would block it.
		SessionTicketsDisabled: true,
	}, err
})

// readPacket returns a packet with its header. It reads no further, since TLS may begin there.
func readPacket(from io.Reader) ([]byte, error) {
	packet := make([]byte, headerSize)
	if _, err := io.ReadFull(from, packet); err != nil {
		return nil, err
	}
	packet = append(packet, make([]byte, binary.LittleEndian.Uint32(packet)&maxPayload)...)
	_, err := io.ReadFull(from, packet[headerSize:])
	return packet, err
}

// parseHandshake reads the server's greeting and the start of the client's answer.
func parseHandshake(greeting, answer []byte) handshake {
	_, afterVersion, _ := bytes.Cut(greeting, []byte{0})
	fromServer, fromClient := codec.Fields{Rest: afterVersion}, codec.Fields{Rest: answer}
	h := handshake{connectionID: uint32(fromServer.Number(4)), capabilities: fromClient.Number(4)}
	if !h.has(capabilityMySQL) {
		// The largest packet's size, the collation and a filler come first.
		fromClient.Take(4 + 1 + 19)
		h.capabilities |= fromClient.Number(4) << 32
	}
	return h
}
