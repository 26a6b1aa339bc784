package mysql

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/rowmill/rowmill/drivers/mysql/binlog"
)

const comBinlogDump = 0x12

// replica is how a reader of the log names itself. The server ends an older stream of the same name.
// MySQL goes by the UUID, and MariaDB by the id. The zero replica ends none, and does not wait at the log's end.
type replica struct {
	id   uint32
	uuid uuid.UUID
}

// replicaNamed gives an id in the upper half of the range, far from those that people choose.
func replicaNamed(name string) replica {
	hash := sha256.Sum256([]byte(name))
	return replica{binary.BigEndian.Uint32(hash[16:]) | 1<<31, uuid.UUID(hash[:16])}
}

// dump is a binlog.Dump.
type dump struct {
	conn    *logConn
	unwatch func() bool
	// continues says that another piece follows the last, if only an empty one.
	continues bool
}

// startDump takes the connection over. The context governs it until the dump is closed.
func (c *logConn) startDump(ctx context.Context, from binlog.Coordinates, as replica) (*dump, error) {
	const doNotWait, mariaDBWithGTIDs, aYear = 1, 4, 31_536_000
	silence := c.endpoint.config.Timeout
	settings := fmt.Sprintf("set session net_write_timeout = %d, @mariadb_slave_capability = %d", aYear, mariaDBWithGTIDs)
	for _, server := range []string{"master", "source"} {
		settings += fmt.Sprintf(", @%[1]s_binlog_checksum = @@global.binlog_checksum, @%[1]s_heartbeat_period = %[2]d", server, silence/5)
	}
	flags := uint16(doNotWait)
	if as != (replica{}) {
		settings, flags = settings+fmt.Sprintf(", @slave_uuid = '%[1]s', @replica_uuid = '%[1]s'", as.uuid), 0
	}
	little := binary.LittleEndian
	command := little.AppendUint32(little.AppendUint16(little.AppendUint32([]byte{comBinlogDump}, uint32(from.Offset)), flags), as.id)
	socket := newWatchedSocket(c.socket, silence)
	c.socket = socket
	d := &dump{conn: c, unwatch: context.AfterFunc(ctx, func() { _ = socket.Close() })}
	err := c.exec(ctx, settings)
	if err == nil {
		err = c.send(append(command, from.File...))
	}
	if err != nil {
		_ = d.Close()
		return nil, err
	}
	return d, nil
}

func (d *dump) Receive() ([]byte, error) {
	if _, err := d.More(); err != nil {
		return nil, err
	}
	packet, err := d.conn.reply(d.conn.piece())
	d.continues = len(packet) == maxPayload
	switch {
	case err == nil && packet[0] == replyOK:
		return packet[1:], nil
	case err == nil:
		return nil, binlog.ErrEnd
	case isRefusal(err, errAccessDenied, errPrivilegeNeeded):
		return nil, d.conn.lacks("read the binary log", "replication slave", "*.*")
	case isRefusal(err, errReadingLog):
		_, message, _ := strings.Cut(err.Error(), ": ")
		return nil, binlog.LostError("the server cannot send its binary log: " + message)
	}
	return nil, err
}

func (d *dump) More() ([]byte, error) {
	if !d.continues {
		return nil, nil
	}
	piece, err := d.conn.piece()
	d.continues = len(piece) == maxPayload
	return piece, err
}

func (d *dump) Ready() bool { return !d.continues && d.conn.hasPacket() }

// Close only hangs up, since the server reads nothing while it sends its log.
func (d *dump) Close() error {
	d.unwatch()
	_ = d.conn.socket.Close()
	return nil
}

// watchedSocket hangs up when a read has waited too long. A connection through SSH has no deadlines.
type watchedSocket struct {
	net.Conn
	limit time.Duration
	timer *time.Timer
}

func newWatchedSocket(socket net.Conn, limit time.Duration) *watchedSocket {
	timer := time.AfterFunc(limit, func() { _ = socket.Close() })
	timer.Stop()
	return &watchedSocket{socket, limit, timer}
}

func (s *watchedSocket) Read(p []byte) (int, error) {
	s.timer.Reset(s.limit)
	n, err := s.Conn.Read(p)
	if !s.timer.Stop() {
		return n, fmt.Errorf("the server has sent nothing for %v", s.limit)
	}
	return n, err
}
