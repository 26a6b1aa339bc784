// Package privacy masks and skips columns as their rows leave the source, so that the values never reach the warehouse.
// Package conceal deals with the values that were loaded before that was configured.
//
// A column is hidden if the config masks it, skips it, or leaves it out of only_columns. Otherwise its values are in
// the clear. For example, columns.email.mask = "hash" replaces each address with 64 hexadecimal digits, and "null"
// replaces it with NULL.
//
// A [Policy] says what the config hides now. It also stops a refresh if a hidden column seems to have been renamed at
// the source, since it would arrive in the clear under its new name. A [Record] says in which form each column has
// reached the warehouse so far.
package privacy

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/rows"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Hasher gives the hexadecimal HMAC-SHA-256 of values under a dataset's mask_key. It is not safe for concurrent use.
type Hasher struct {
	mac            hash.Hash
	text, sum, hex []byte
}

// NewHasher returns the Hasher of a key.
func NewHasher(key string) *Hasher { return &Hasher{mac: hmac.New(sha256.New, []byte(key))} }

// Text hashes a text. The result is valid until the next call.
func (h *Hasher) Text(text []byte) []byte {
	h.mac.Reset()
	h.mac.Write(text)
	h.sum = h.mac.Sum(h.sum[:0])
	h.hex = hex.AppendEncode(h.hex[:0], h.sum)
	return h.hex
}

// Value hashes the text of a binary value.
func (h *Hasher) Value(t pgcopy.Type, value []byte) []byte {
	h.text = pgcopy.AppendText(h.text[:0], t, value)
	return h.Text(h.text)
}

// KeyID returns a short identifier of a mask_key. It does not reveal the key, so it may be stored.
func KeyID(key string) string { return string(NewHasher(key).Text([]byte("rowmill mask_key"))[:16]) }

// ClearType returns the type that a column has at the source, even if it has been hashed since.
func ClearType(column drivers.Column) pgcopy.Type { return cmp.Or(column.Unmasked, column.Type) }

// Masks has the mask of each column of a result. A skipped column has spec.MaskNull.
type Masks []spec.Mask

// Any reports whether a column has a mask.
func (m Masks) Any() bool {
	return slices.ContainsFunc(m, func(mask spec.Mask) bool { return mask != "" })
}

// Columns returns columns as they are once masked.
func (m Masks) Columns(columns []drivers.Column) ([]drivers.Column, error) {
	masked := slices.Clone(columns)
	for i, column := range columns {
		if m[i] != spec.MaskHash {
			continue
		}
		if !pgcopy.CanFormat(column.Type) {
			return nil, fmt.Errorf(`columns.%s.mask: rowmill cannot write a value of type %s as text to hash it; cast it in a query, or use "null"`, column.Name, column.Type)
		}
		masked[i] = drivers.Column{Name: column.Name, Type: pgcopy.Text, Unmasked: ClearType(column)}
	}
	return masked, nil
}

// Apply masks a result. A masked value is never a bad value: one that Postgres could not hold is hashed from the
// source's text of it.
func (m Masks) Apply(result rows.Result, key string) (rows.Result, error) {
	if !m.Any() {
		return result, nil
	}
	columns, err := m.Columns(result.Columns)
	masked := func(yield func(*pgcopy.Buffer) error) error {
		var out pgcopy.Buffer
		hasher := NewHasher(key)
		return result.Rows(func(in *pgcopy.Buffer) error {
			out.Reset()
			for i := range in.Len() {
				m.maskRow(&out, in, i, result.Columns, hasher)
			}
			return yield(&out)
		})
	}
	return rows.Result{Columns: columns, Rows: masked, Empty: result.Empty}, err
}

// maskRow appends row i of in to out, masked. The columns with no mask keep their bad values, and the nanoseconds that
// are noted for their times.
func (m Masks) maskRow(out, in *pgcopy.Buffer, i int, columns []drivers.Column, hasher *Hasher) {
	row, start, badValues := in.Row(i), in.Start(i), rows.BadValues(in, i)
	out.StartRow(len(m))
	offset := 2
	for column, mask := range m {
		value, next := row.At(offset)
		var bad *pgcopy.BadValue
		if len(badValues) > 0 && badValues[0].Offset == start+offset {
			bad, badValues = &badValues[0], badValues[1:]
		}
		switch {
		case mask == "":
			if bad != nil {
				out.BadValues = append(out.BadValues, *bad)
				out.BadValues[len(out.BadValues)-1].Offset = len(out.Data)
			}
			if len(in.Remainders) > 0 && in.NanosAt(start+offset) != 0 {
				out.Remainders = append(out.Remainders, pgcopy.Remainder{Offset: len(out.Data), Nanos: in.NanosAt(start + offset)})
			}
			out.Data = append(out.Data, row[offset:next]...)
		case mask == spec.MaskHash && bad != nil:
			out.Raw(hasher.Text([]byte(bad.Value)))
		case mask == spec.MaskHash && value != nil:
			out.Raw(hasher.Value(columns[column].Type, value))
		default:
			out.Null()
		}
		offset = next
	}
	out.EndRow()
}
