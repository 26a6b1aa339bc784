// Package codec holds what the rows of a query and those of the binary log have in common:
// the fields of a packet, and how a value becomes one of Postgres.
package codec

// Fields reads the parts of a packet. Past its end it yields zeros, and sets Short.
type Fields struct {
	Rest  []byte
	Short bool
}

// Take reads n bytes.
func (f *Fields) Take(n int) []byte {
	if uint(n) > uint(len(f.Rest)) {
		f.Short, f.Rest = true, nil
		return nil
	}
	taken := f.Rest[:n]
	f.Rest = f.Rest[n:]
	return taken
}

// Number reads a little-endian integer of so many bytes.
func (f *Fields) Number(size int) uint64 {
	var n uint64
	for i, b := range f.Take(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// Length reads a length-encoded integer.
func (f *Fields) Length() int {
	switch first := f.Number(1); first {
	case 0xfc:
		return int(f.Number(2))
	case 0xfd:
		return int(f.Number(3))
	case 0xfe:
		return int(f.Number(8))
	default:
		return int(first)
	}
}

// Bytes reads a length-encoded string.
func (f *Fields) Bytes() []byte { return f.Take(f.Length()) }
