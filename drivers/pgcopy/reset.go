package pgcopy

// spareMemory is how much ResetAll lets its buffers keep, however little of it they use.
const spareMemory = 8 * BufferSize

// ResetAll empties buffers that fill in turn, such as one for each table. It frees those
// that are mostly unused, so that the memory follows their contents and not their number.
func ResetAll(buffers []Buffer) {
	kept := 0
	for i := range buffers {
		b := &buffers[i]
		isWellUsed := len(b.Data) >= cap(b.Data)/4
		if !isWellUsed && kept+cap(b.Data) > spareMemory {
			*b = Buffer{}
		}
		kept += cap(b.Data)
		b.Reset()
	}
}
