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
