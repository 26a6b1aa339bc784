// Package pgversion writes the SQL that finds what has changed in a Postgres table, for a source and for the warehouse alike.
//
// Each row carries, as xmin, the id of the transaction that wrote it, and keeps that when it is frozen. If every transaction
// below 900 had ended when a table was read, a row whose xmin is still below 900 is as it was then. That holds for subtransactions
// too, whose ids are above their parent's. What can change a value without a write is in the signature of a drivers.Stamp.
//
// A deleted row leaves nothing behind. It is found by its key: two tables divide their keys into buckets by a hash,
// and only the buckets whose digests differ need to be compared.
package pgversion

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// StampSQL yields the fields of a drivers.Stamp. It takes the quoted name of a table.
//
//go:embed stamp.sql
var StampSQL string

// Condition is SQL for whether a row is in a subset. It is for a query that names just one table.
func Condition(subset drivers.Subset) string {
	conditions := []string{"true"}
	if subset.WrittenSince != 0 {
		conditions = append(conditions, writtenSince(subset.WrittenSince))
	}
	if subset.WrittenBefore != 0 {
		conditions = append(conditions, "not "+writtenSince(subset.WrittenBefore))
	}
	if subset.Buckets != nil {
		conditions = append(conditions, inChosen(*subset.Buckets))
	}
	return strings.Join(conditions, " and ")
}

func inChosen(b drivers.Buckets) string {
	if slices.Max(b.Chosen) == 0 {
		return "false"
	}
	return fmt.Sprintf("pg_catalog.get_bit(pg_catalog.decode('%x', 'hex'), %s) = 1", b.Chosen, bucket(b))
}

// writtenSince compares ages, since ids wrap around. A frozen row of an earlier lap may seem recent, and is then only read in vain.
func writtenSince(horizon int64) string {
	return fmt.Sprintf("(pg_catalog.age(xmin) <= (select pg_catalog.age('%d'::pg_catalog.xid)) and pg_catalog.age(xmin) >= 0)", uint32(horizon))
}

// bucket is the number of a row's bucket. Eight neighbouring integers share one, since they are usually stored side by
// side. That halves the time of a digest, in which the server otherwise misses the CPU's cache for each row.
func bucket(b drivers.Buckets) string {
	return fmt.Sprintf("(%s & %d)::int", hash(b.Key, 3), b.Count-1)
}

// hash takes all of each column into account, except for the lowest bits of the last one if that is an integer.
// Without its seed, the hash of a bigint would fold the two halves together.
func hash(key []drivers.Column, ignoredBits int) string {
	sql := "0"
	for i, column := range key {
		switch value := (pgx.Identifier{column.Name}).Sanitize(); {
		case column.Type.IsInteger():
			if i == len(key)-1 && ignoredBits > 0 {
				value = fmt.Sprintf("(%s::int8 >> %d)", value, ignoredBits)
			}
			sql = fmt.Sprintf("pg_catalog.hashint8extended(%s::int8, %[1]s::int8 # %s)", value, sql)
		case column.Type == pgcopy.UUID:
			sql = fmt.Sprintf("pg_catalog.uuid_hash_extended(%s::uuid, %s)", value, sql)
		default:
			sql = fmt.Sprintf(`pg_catalog.hashtextextended(%s::text collate "C", %s)`, value, sql)
		}
	}
	return sql
}

// DigestSQL yields a text for each bucket that has rows of a from clause: its number, and the sum of its keys' hashes.
// The offset keeps the planner from expecting a group for each key, and so from sorting them.
func DigestSQL(buckets drivers.Buckets, from string) string {
	return fmt.Sprintf("select bucket || ' ' || pg_catalog.sum(hash) from (select %s, %s %s offset 0) hashes (bucket, hash) group by bucket",
		bucket(buckets), hash(buckets.Key, 0), from)
}

// Differing returns the buckets with those chosen in which the digests of two tables differ.
// Should two servers hash a key differently, both of its buckets are chosen.
func Differing(buckets drivers.Buckets, some, others []string) (drivers.Buckets, error) {
	seen := make(map[string]int, len(some))
	for _, digest := range some {
		seen[digest]++
	}
	for _, digest := range others {
		seen[digest]--
	}
	buckets.Chosen = make([]byte, buckets.Count/8)
	for digest, surplus := range seen {
		number, _, _ := strings.Cut(digest, " ")
		bucket, err := strconv.Atoi(number)
		if err != nil || bucket < 0 || bucket >= buckets.Count {
			return buckets, fmt.Errorf("%q is not the digest of a bucket", digest)
		}
		if surplus != 0 {
			buckets.Chosen[bucket/8] |= 1 << (bucket % 8)
		}
	}
	return buckets, nil
}
