package feed

import (
	"strconv"
	"testing"
	"time"
)

func TestDailyComparisonsAreSpreadOverTheDay(t *testing.T) {
	t.Parallel()
	const datasets = 2400
	loaded := VersionsPosition{ComparedAt: time.Date(2026, 3, 10, 9, 30, 0, 0, time.UTC)}
	due := func(after time.Duration) (count int) {
		for i := range datasets {
			if loaded.isComparisonDue("orders_"+strconv.Itoa(i), loaded.ComparedAt.Add(after)) {
				count++
			}
		}
		return count
	}
	if early, late := due(59*time.Minute), due(day); early != 0 || late != datasets {
		t.Errorf("of %d datasets, %d are due within an hour and %d after a day", datasets, early, late)
	}
	for after := time.Hour; after <= day; after += time.Hour {
		if count := due(after) - due(after-time.Hour); count < 50 || count > 150 {
			t.Errorf("%d datasets fall due in the hour up to %s; want about 100", count, after)
		}
	}
}

func TestBucketsAreSmallerWhenManyKeysAreGone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		keys, gone int64
		want       int
	}{
		{0, 0, 8},
		{200_000, 1, 512},
		{200_000, 200, 8192},
		{200_000, 2000, 16384},
		{200_000, 10_000, 16384},
		{10_000_000, 100_000, maxBuckets},
	} {
		if got := bucketCount(c.keys, c.gone); got != c.want {
			t.Errorf("%d keys, of which %d are gone, have %d buckets; want %d", c.keys, c.gone, got, c.want)
		}
	}
}
