package statuspage

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rowmill/rowmill/daemon/warehouse"
)

// chart has a column for each batch, oldest first. Positions and sizes are percentages of the plot. Its scale is
// logarithmic, so that small batches can be told apart beside a first load.
type chart struct {
	Title    string
	Legend   []string
	Columns  []column
	From, To time.Time
	// Top and Middle label the scale.
	Top, Middle string
}

type column struct {
	Batch       int64
	Tip, Status string
	X, Width    float64
	Bars        []bar
	// IsFlagged says that the batch's rows are not in the table. Such a column has a flag below the axis, where it cannot be read as a size.
	IsFlagged bool
}

// bar is drawn over those before it.
type bar struct {
	Class     string
	value     float64
	Y, Height float64
}

// isApplied reports whether the rows that a batch counts are in the table. A log's batch commits as it runs.
func isApplied(b warehouse.Batch) bool {
	return b.Status == "succeeded" || b.Status == "running" && b.Kind == "follow"
}

func rowsChart(batches []warehouse.Batch) chart {
	c, top := plot(batches, func(b warehouse.Batch) (string, []bar) {
		if !isApplied(b) {
			return "no rows in the table", nil
		}
		written := b.RowsInserted + b.RowsUpdated + b.RowsDeleted
		bars := []bar{{Class: "read", value: float64(b.RowsRead)}, {Class: "written", value: float64(written)}}
		return fmt.Sprintf("%s read, %s written", count(b.RowsRead), count(written)), bars
	})
	c.Title, c.Legend = "Rows", []string{"read", "written", "failed", "reverted"}
	c.Top, c.Middle = count(int64(top)), count(int64(top.middle()))
	return c
}

func durationChart(batches []warehouse.Batch) chart {
	c, top := plot(batches, func(b warehouse.Batch) (string, []bar) {
		return took(b.Duration()), []bar{{Class: b.Status, value: float64(b.Duration().Milliseconds())}}
	})
	c.Title, c.Legend = "Duration", []string{"succeeded", "failed", "reverted"}
	c.Top, c.Middle = took(time.Duration(top)*time.Millisecond), took(time.Duration(top.middle())*time.Millisecond)
	return c
}

// plot lays out batches that come newest first.
func plot(batches []warehouse.Batch, measure func(warehouse.Batch) (tip string, bars []bar)) (c chart, top scale) {
	const fewestSlots, barShare = 20, 0.76
	c.From, c.To = batches[len(batches)-1].StartedAt, batches[0].StartedAt
	slot := 100 / float64(max(len(batches), fewestSlots))
	var largest float64
	for i, b := range slices.Backward(batches) {
		tip, bars := measure(b)
		bars = slices.DeleteFunc(bars, func(b bar) bool { return b.value < 1 })
		for _, b := range bars {
			largest = max(largest, b.value)
		}
		c.Columns = append(c.Columns, column{
			Batch: b.ID, Tip: fmt.Sprintf("Batch %d, %s, %s: %s", b.ID, instant(b.StartedAt), b.Status, tip),
			Status: b.Status, X: 100 - float64(i+1)*slot, Width: slot * barShare, Bars: bars,
			IsFlagged: b.Status != "succeeded" && b.Status != "running",
		})
	}
	top = scaleFor(largest)
	for _, column := range c.Columns {
		for i := range column.Bars {
			b := &column.Bars[i]
			b.Height = top.height(b.value)
			b.Y = 100 - b.Height
		}
	}
	return c, top
}

// scale is the top value of a logarithmic scale. The bottom is 0.1, so that a value of 1 has a bar.
type scale float64

// scaleFor returns the first of 10, 1,000, 100,000 and so on that is at least largest. The middle of each of those
// scales is a round number.
func scaleFor(largest float64) scale {
	top := 10.0
	for top < largest {
		top *= 100
	}
	return scale(top)
}

func (s scale) middle() float64 { return math.Round(math.Sqrt(float64(s) / 10)) }

func (s scale) height(value float64) float64 {
	return 100 * math.Log(10*value) / math.Log(10*float64(s))
}
