package convert

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/ledger"
	"github.com/rowmill/rowmill/refresh/rows"
)

// Tally counts and collects the rows that on_bad_value rejected or mended in one batch.
type Tally struct {
	Rejected, Mended int64
	// Refused says that one of the rejected rows was refused by the warehouse.
	Refused bool
	ledger.Rejects
	// Standing are this batch's rejects. ReadAgain has the hash of the primary key of each earlier reject, and says
	// whether this batch has read that row again.
	Standing  ledger.StandingRejects
	ReadAgain map[uint64]bool
}

// Watch returns a stream's rows, and notes in ReadAgain which of the earlier rejects are among them.
func (s Screen) Watch(result rows.Result, earlier ledger.StandingRejects) rows.Stream {
	positions, err := rows.Positions(result.Columns, s.PrimaryKey)
	if err != nil || len(positions) == 0 || len(earlier.Rows) == 0 {
		return result.Rows
	}
	s.Tally.ReadAgain = map[uint64]bool{}
	for _, hash := range earlier.Rows {
		s.Tally.ReadAgain[hash] = false
	}
	return result.Rows.Filter(func(buf *pgcopy.Buffer, i int) (bool, error) {
		hash := HashPrimaryKey(result.Columns, buf.Row(i), positions)
		if _, isEarlier := s.Tally.ReadAgain[hash]; isEarlier {
			s.Tally.ReadAgain[hash] = true
		}
		return true, nil
	})
}

// HashPrimaryKey hashes the values at these positions. It hashes their text, which most casts do not change. It returns
// 0 if there are no positions, or if a value is NULL.
func HashPrimaryKey(columns []drivers.Column, row pgcopy.Row, positions []int) (hash uint64) {
	for _, position := range positions {
		value := row.Field(position)
		if value == nil {
			return 0
		}
		hash = xxh3.HashStringSeed(pgcopy.Format(columns[position].Type, value), hash)
	}
	return hash
}

func (t *Tally) countMended() {
	if t != nil {
		t.Mended++
	}
}

// reject records a row. Its values are kept as text, with what jsonb cannot hold escaped.
func (s Screen) reject(columns []drivers.Column, row pgcopy.Row, bad []badValue, column, reason string) error {
	t := s.Tally
	if t == nil {
		return nil
	}
	t.Rejected++
	if last := len(columns) - 1; columns[last].Name == Carried.Name {
		columns = columns[:last]
	}
	primaryKey, _ := rows.Positions(columns, s.PrimaryKey)
	hash := HashPrimaryKey(columns, row, primaryKey)
	if at := slices.IndexFunc(columns, func(c drivers.Column) bool { return c.Name == drivers.FileColumn && c.Type == pgcopy.Text }); at >= 0 {
		t.Standing.AddFromFile(hash, string(row.Field(at)))
	} else {
		t.Standing.Add(hash)
	}
	record := make(map[string]*string, len(columns))
	for i, column := range columns {
		record[column.Name] = nil
		if value := row.Field(i); value != nil {
			record[column.Name] = new(escaped(pgcopy.Format(column.Type, value)))
		}
	}
	for _, b := range bad {
		if b.original != nil {
			record[columns[b.column].Name] = new(escaped(*b.original))
		}
	}
	encoded, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return t.Add(column, reason, encoded)
}

func escaped(text string) string {
	if utf8.ValidString(text) && !strings.ContainsRune(text, 0) {
		return text
	}
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
