package mysql_test

import (
	"fmt"
	"testing"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/internal/testserver"
)

func BenchmarkCatchUp(b *testing.B) {
	const transactions = 400_000
	db := orders(b)
	f := follow(b, db, "orders")
	f.closeReader()
	db.Exec(fmt.Sprintf("for i in 1..%d do update orders set quantity = quantity + 1 where id = i * 7919 %% 200000 + 1; end for", transactions))
	start, end := f.at, f.inspect().End
	b.ReportAllocs()
	for b.Loop() {
		f.at = start
		f.read()
		changes := 0
		f.readUntil(end, func(chunk *drivers.LogChunk) { changes += len(chunk.Changes) })
		if changes != transactions {
			b.Fatalf("%d changes arrived", changes)
		}
	}
}

func BenchmarkInspect(b *testing.B) {
	db := testserver.MariaDB(b)
	db.Exec("create table parent (id int primary key)")
	tables := make([]string, 2000)
	for i := range tables {
		tables[i] = fmt.Sprint("t", i)
		db.Exec("create table " + tables[i] + ` (id int primary key, parent int, a text, b text, c date, d date, e enum('x', 'y'), f double, g double, h decimal(9,2),
			foreign key (parent) references parent (id) on delete cascade)`)
	}
	f := follow(b, db, tables...)
	for b.Loop() {
		f.inspect()
	}
}
