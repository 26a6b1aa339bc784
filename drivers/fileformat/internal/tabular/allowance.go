package tabular

import (
	"cmp"
	"fmt"
)

const (
	// freeInflation is how many bytes any file may unpack to.
	freeInflation = 64 << 20
	// defaultInflation is far above what real tables reach, and far below the 1,000 times that gzip makes of one repeated row.
	defaultInflation = 250
)

// Allowance is how far bytes may inflate. An archive's members share its own, so nesting gains nothing.
type Allowance struct {
	free, packed float64
	ratio        int
}

// NewAllowance returns that of a whole file. A ratio of zero is the default.
func NewAllowance(size int64, ratio int) Allowance {
	return Allowance{free: freeInflation, packed: float64(size), ratio: cmp.Or(ratio, defaultInflation)}
}

// Share returns a fraction of the allowance.
func (a Allowance) Share(fraction float64) Allowance {
	return Allowance{free: a.free * fraction, packed: a.packed * fraction, ratio: a.ratio}
}

// After returns the allowance of the first so many bytes, so that a stream is refused long before its end.
func (a Allowance) After(read int64) Allowance {
	a.packed = min(a.packed, float64(read))
	return a
}

// Check refuses to unpack more bytes than are allowed.
func (a Allowance) Check(unpacked float64) error {
	if unpacked > a.free+a.packed*float64(a.ratio) {
		return fmt.Errorf("it unpacks to more than %d times its size; if that is expected, raise format.max_inflation", a.ratio)
	}
	return nil
}
