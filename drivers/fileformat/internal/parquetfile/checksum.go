package parquetfile

import (
	"bufio"
	"context"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
)

// checkPages compares the pages of a column chunk with their checksums, which the library neither checks nor shows.
// The first page without one ends the check, which so costs next to nothing for a file that has none.
func checkPages(ctx context.Context, file io.ReaderAt, chunk *metadata.ColumnChunkMetaData) error {
	start := chunk.DataPageOffset()
	if chunk.HasDictionaryPage() && chunk.DictionaryPageOffset() > 0 {
		start = min(start, chunk.DictionaryPageOffset())
	}
	pages := bufio.NewReader(io.NewSectionReader(file, start, chunk.TotalCompressedSize()))
	protocol := thrift.NewTCompactProtocolConf(&thrift.StreamTransport{Reader: pages}, nil)
	var buffer []byte
	for {
		if _, err := pages.Peek(1); err != nil {
			// The chunk has ended, or else the library will meet the same error.
			return nil
		}
		size, want, err := readPageHeader(ctx, protocol)
		if err != nil || want == nil {
			return err
		}
		if buffer == nil {
			buffer = make([]byte, 32<<10)
		}
		sum := crc32.NewIEEE()
		if _, err := io.CopyBuffer(sum, io.LimitReader(pages, int64(size)), buffer); err != nil {
			return err
		}
		if sum.Sum32() != uint32(*want) {
			return fmt.Errorf("a page of column %q does not match its checksum", chunk.PathInSchema().String())
		}
	}
}

// The numbers of two fields of Parquet's PageHeader.
const (
	compressedSizeField = 3
	checksumField       = 4
)

// readPageHeader returns the size of the page that follows, and its checksum if it has one.
func readPageHeader(ctx context.Context, protocol thrift.TProtocol) (size int32, checksum *int32, _ error) {
	if _, err := protocol.ReadStructBegin(ctx); err != nil {
		return 0, nil, err
	}
	for {
		_, kind, field, err := protocol.ReadFieldBegin(ctx)
		switch {
		case err != nil:
		case kind == thrift.STOP:
			return size, checksum, protocol.ReadStructEnd(ctx)
		case field == compressedSizeField:
			size, err = protocol.ReadI32(ctx)
		case field == checksumField:
			checksum = new(int32)
			*checksum, err = protocol.ReadI32(ctx)
		default:
			err = protocol.Skip(ctx, kind)
		}
		if err != nil {
			return 0, nil, err
		}
	}
}
