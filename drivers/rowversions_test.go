package drivers_test

import (
	"testing"

	"github.com/rowmill/rowmill/drivers"
)

func TestAStampContinuesOnlyWhileTransactionIDsCanBeOrdered(t *testing.T) {
	const lap = 1 << 32
	earlier := drivers.Stamp{Signature: "a", Horizon: lap - 20, Next: lap - 10}
	for later, want := range map[drivers.Stamp]bool{
		earlier:                              true,
		{Signature: "a", Next: lap + 10}:     true,
		{Signature: "a", Next: lap + 1<<31}:  false,
		{Signature: "a", Next: 2*lap - 10}:   false,
		{Signature: "a", Next: lap - 11}:     false,
		{Signature: "other", Next: lap - 10}: false,
	} {
		if got := later.Continues(earlier); got != want {
			t.Errorf("%+v: got %t", later, got)
		}
	}
	if (drivers.Stamp{}).Continues(drivers.Stamp{}) {
		t.Error("an untrusted stamp continues another")
	}
}
