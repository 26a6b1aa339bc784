package xlsxfile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/rowmill/rowmill/drivers/sealed"
)

// stringTable is the texts that a workbook's cells refer to by number.
type stringTable struct {
	// texts has them one after another, and bounds has eight bytes for where each starts and for where the last ends.
	texts, bounds pagedBytes
	count         int
}

func (w *workbook) readStrings(ctx context.Context, part string) error {
	if part == "" {
		return nil
	}
	stream, err := w.open(ctx, part)
	if err != nil {
		return err
	}
	defer stream.Close()
	var text []byte
	for elements := newElements(part, stream); ; {
		elements.startRow()
		if err := elements.skipTo("si"); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if text, err = elements.appendRichText(text[:0]); err != nil {
			return err
		}
		if err := w.strings.add(text); err != nil {
			return fmt.Errorf("keeping its texts in a temporary file (TMPDIR says where): %w", err)
		}
	}
}

func (t *stringTable) add(text []byte) error {
	var room [16]byte
	binary.LittleEndian.PutUint64(room[8:], uint64(t.texts.size+int64(len(text))))
	bounds := room[8:]
	if t.count == 0 {
		bounds = room[:]
	}
	t.count++
	return errors.Join(t.texts.write(text), t.bounds.write(bounds))
}

// appendText appends the text that has a number below count.
func (t *stringTable) appendText(text []byte, number int) ([]byte, error) {
	var room [16]byte
	bounds, err := t.bounds.appendRange(room[:0], 8*int64(number), 8*int64(number+2))
	if err != nil {
		return nil, err
	}
	return t.texts.appendRange(text, int64(binary.LittleEndian.Uint64(bounds)), int64(binary.LittleEndian.Uint64(bounds[8:])))
}

func (t *stringTable) Close() error { return errors.Join(t.texts.close(), t.bounds.close()) }

const (
	pageSize = 4 << 10
	// residentPages stay in memory. Texts are numbered as they first appear, so those that repeat most are among the first.
	residentPages = 2048
	cachedPages   = 512
)

// pagedBytes is bytes that are written once and then read in any order. All but the first 8 MiB are in an encrypted temporary file.
type pagedBytes struct {
	size     int64
	resident [][]byte
	// last is the page being written.
	last  []byte
	file  *sealed.File
	cache []cachedPage
}

type cachedPage struct {
	number int64
	data   []byte
}

func (p *pagedBytes) write(data []byte) error {
	for len(data) > 0 {
		n := min(len(data), pageSize-len(p.last))
		p.last, p.size, data = append(p.last, data[:n]...), p.size+int64(n), data[n:]
		if len(p.last) == pageSize {
			if err := p.storeLast(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pagedBytes) storeLast() (err error) {
	if len(p.resident) < residentPages {
		p.resident, p.last = append(p.resident, p.last), make([]byte, 0, pageSize)
		return nil
	}
	if p.file == nil {
		if p.file, err = sealed.New(); err != nil {
			return err
		}
		p.cache = make([]cachedPage, cachedPages)
	}
	_, err = p.file.WriteAt(p.last, p.size-(1+residentPages)*pageSize)
	p.last = p.last[:0]
	return err
}

func (p *pagedBytes) appendRange(to []byte, start, end int64) ([]byte, error) {
	for start < end {
		page, err := p.page(start / pageSize)
		if err != nil {
			return nil, err
		}
		page = page[start%pageSize:]
		page = page[:min(int64(len(page)), end-start)]
		to, start = append(to, page...), start+int64(len(page))
	}
	return to, nil
}

func (p *pagedBytes) page(number int64) ([]byte, error) {
	switch {
	case number == p.size/pageSize:
		return p.last, nil
	case number < residentPages:
		return p.resident[number], nil
	}
	cached := &p.cache[number%cachedPages]
	if cached.number != number {
		if cached.data == nil {
			cached.data = make([]byte, pageSize)
		}
		if _, err := p.file.ReadAt(cached.data, (number-residentPages)*pageSize); err != nil {
			// Not wrapped: an io.EOF here must not pass for the end of the sheet.
			return nil, fmt.Errorf("reading its texts back from a temporary file: %s", err.Error())
		}
		cached.number = number
	}
	return cached.data, nil
}

func (p *pagedBytes) close() error {
	if p.file == nil {
		return nil
	}
	return p.file.Close()
}
