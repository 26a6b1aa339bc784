package fileformat_test

import (
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

func TestAKeyHasATypeOnlyIfThatKeepsSpellingsApart(t *testing.T) {
	t.Parallel()
	for want, columns := range map[pgcopy.Type][][]string{
		pgcopy.Int8:      {{"0", "-7", "9223372036854775807"}},
		pgcopy.Date:      {{"2024-03-25"}},
		pgcopy.Timestamp: {{"2024-03-25 10:00:00", "2024-03-25 10:00:00.25"}},
		pgcopy.Time:      {{"10:00:00"}},
		pgcopy.Bool:      {{"true", "false"}},
		pgcopy.Text: {
			{"1.1"}, {"5", "+5"}, {"1000", "1,000"}, {"0", "-0"}, {"5", "5 "}, {"true", "TRUE"}, {"03/04/2024"}, {"2024-3-25"}, {"10:00:00.50"}, {"10:00 AM"},
			{"2024-03-25", "2024-03-25 00:00:00"}, {"2024-03-25T10:00:00"}, {"2024-03-25 10:00"}, {"2024-03-25 10:00:00+02"},
			{"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"},
		},
	} {
		for _, values := range columns {
			combiner := fileformat.NewCombiner(nil)
			combiner.Identifies = func(string, []drivers.Column) bool { return true }
			for _, value := range values {
				survey, err := fileformat.NewSurvey(t.Context(), file("a.tsv", "id\tv\n"+value+"\t1\n"), fileformat.Options{Decimal: "."})
				if err != nil {
					t.Fatal(err)
				}
				if err := combiner.Add(survey); err != nil {
					t.Fatal(err)
				}
			}
			if got, err := combiner.Columns(); err != nil || got[0].Type != want {
				t.Errorf("%q: got %v and error %v, want %s", values, got, err, want)
			}
		}
	}
}
