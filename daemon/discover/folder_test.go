package discover

import (
	"slices"
	"testing"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/drivers"
)

func TestFilesThatDifferOnlyInTheirNumbersAreOneDataset(t *testing.T) {
	var all []drivers.File
	for _, name := range []string{
		"b2b.csv", "list [old], final.csv", "notes.pdf",
		"orders_2026-01-30.csv", "orders_2026-01-31.CSV", "orders_2026-02-01.csv",
		"prices/2026/01/prices20260131.csv", "prices/2026/02/prices20260201.csv",
		"sales_2025.csv", "sales_2026.csv", "sales_2026_returns.csv",
		"events/part-00000-3fa85f64-5717-4562-b3fc-2c963f66afa6.tsv", "events/part-00001-00a85f64-5717-4562-b3fc-2c963f66afab.tsv",
	} {
		all = append(all, drivers.File{Name: name})
	}
	plan, err := ProposeFolder(Request{Source: "s", Config: &config.Config{}}, all)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, p := range plan.Proposals {
		got = append(got, p.Dataset+" "+p.Files)
	}
	want := []string{
		"b2b b2b.csv",
		"events_part events/part-[0-9]*-*.tsv",
		`list_old_final list \[old\]\, final.csv`,
		"orders orders_[0-9]*.csv",
		"prices prices/[0-9]*/[0-9]*/prices[0-9]*.csv",
		"sales sales_[0-9][0-9][0-9][0-9].csv",
		"sales_returns sales_[0-9]*_returns.csv",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if len(plan.Omissions) != 1 || plan.Omissions[0].Table != "notes.pdf" {
		t.Errorf("left out %v", plan.Omissions)
	}
}
