package postgres

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/rowmill/rowmill/drivers/sealed"
)

// commitOrder turns pgoutput's messages with the option "streaming" into the messages that it sends without it.
//
// Without that option, Postgres writes a transaction that outgrows logical_decoding_work_mem to disk, and reads it back
// at the commit. That takes longer than all the rest of the decoding. With the option, it sends such a transaction in
// parts, among other transactions, before it knows whether it commits. commitOrder holds those parts until the commit.
//
// No transaction that commits may have rolled back to a savepoint. See hasRollbackSQL.
type commitOrder struct {
	// next returns the server's next message, which is valid until the next call.
	next func() (message, error)

	// file has the blocks of all the transactions. It is encrypted, because their values are not yet masked.
	file     *sealed.File
	fileSize int64
	// held has the blocks of each transaction that has not ended, by its ID.
	held map[uint32][]block
	// buffer has the block that is being written or read.
	buffer []byte
	// replay is nil unless a held transaction has committed and is being passed on.
	replay *replay
}

// block is a section of the file. It has whole messages of one transaction, each preceded by its length.
type block struct {
	offset int64
	size   int
}

// fullBlock is the size in bytes at which a block takes no further message.
const fullBlock = 1 << 20

// replay is what is left to pass on of a held transaction.
type replay struct {
	// unread is the rest of the block that was read last, and blocks are those after it.
	unread message
	blocks []block
	commit message
}

// receive returns the next message, which is valid until the next call.
func (o *commitOrder) receive() (message, error) {
	for o.replay == nil {
		data, err := o.next()
		if err != nil {
			return nil, err
		}
		switch body := data[1:]; data[0] {
		case 'S':
			if err := o.holdPart(body.uint32()); err != nil {
				return nil, err
			}
		case 'c':
			return o.beginReplay(body), nil
		default:
			return data, nil
		}
	}
	return o.continueReplay()
}

// holdPart stores a transaction's messages, up to the one that ends this part of it.
func (o *commitOrder) holdPart(transaction uint32) error {
	o.buffer = o.buffer[:0]
	for {
		data, err := o.next()
		if err == io.EOF { //nolint:errorlint // Only a bare io.EOF ends a result.
			return io.ErrUnexpectedEOF
		}
		if err != nil {
			return err
		}
		switch data[0] {
		case 'E':
			return o.writeBlock(transaction)
		case 'O':
			// This names an origin. It is not needed, and is the only message here that has no transaction ID.
			continue
		}
		o.buffer = binary.BigEndian.AppendUint32(o.buffer, uint32(len(data)))
		o.buffer = append(o.buffer, data...)
		if len(o.buffer) < fullBlock {
			continue
		}
		if err := o.writeBlock(transaction); err != nil {
			return err
		}
	}
}

// writeBlock moves the buffer's messages to the file.
func (o *commitOrder) writeBlock(transaction uint32) (err error) {
	if len(o.buffer) == 0 {
		return nil
	}
	if o.file == nil {
		o.file, err = sealed.New()
	}
	if err == nil {
		_, err = o.file.WriteAt(o.buffer, o.fileSize)
	}
	if err != nil {
		return fmt.Errorf("writing a temporary file (set TMPDIR to a folder with room): %w", err)
	}
	o.held[transaction] = append(o.held[transaction], block{o.fileSize, len(o.buffer)})
	o.fileSize += int64(len(o.buffer))
	o.buffer = o.buffer[:0]
	return nil
}

// beginReplay takes the body of a Stream Commit message, and returns the Begin message of its transaction.
func (o *commitOrder) beginReplay(body message) message {
	id := body.uint32()
	o.replay = &replay{blocks: o.held[id], commit: slices.Concat(message{'C'}, body)}
	delete(o.held, id)

	body.skip(1)
	position := body.take(8)
	body.skip(8)
	time := body.take(8)
	return binary.BigEndian.AppendUint32(slices.Concat([]byte{'B'}, position, time), id)
}

func (o *commitOrder) continueReplay() (message, error) {
	r := o.replay
	if len(r.unread) == 0 {
		if len(r.blocks) == 0 {
			o.replay = nil
			return r.commit, nil
		}
		b := r.blocks[0]
		o.buffer = slices.Grow(o.buffer[:0], b.size)[:b.size]
		if _, err := o.file.ReadAt(o.buffer, b.offset); err != nil {
			return nil, fmt.Errorf("reading a temporary file: %w", err)
		}
		r.unread, r.blocks = o.buffer, r.blocks[1:]
	}
	data := r.unread.take(int(r.unread.uint32()))
	// Remove the transaction ID that follows the message's type.
	data[4] = data[0]
	return data[4:], nil
}

func (o *commitOrder) close() {
	if o.file != nil {
		_ = o.file.Close()
	}
}
