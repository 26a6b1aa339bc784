package pgcopy_test

import (
	"bytes"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/internal/testserver"
)

func TestAValueIsWrittenAsPostgresCastsItToText(t *testing.T) {
	conn, err := pgconn.Connect(t.Context(), testserver.Postgres(t).URL+"&timezone=UTC")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for as, texts := range map[pgcopy.Type][]string{
		pgcopy.Int2: {"-7"}, pgcopy.Int8: {"9007199254740993"}, pgcopy.Bool: {"t", "f"}, "character(5)": {"ab"}, pgcopy.Text: {"a ", ""},
		pgcopy.Numeric: {"0", "0.00", "-0.00012", "10000", "100000001.50", "1e20", "12.345678901", "NaN", "-Infinity"},
		pgcopy.Date:    {"2026-03-10", "infinity", "-infinity", "0044-03-15 BC", "12345-01-01"}, pgcopy.Timestamp: {"2026-03-10 10:00", "0001-01-01 00:00:00.25", "0001-02-29 12:00 BC", "12345-01-01"},
		pgcopy.Timestamptz: {"2026-03-10 10:00:01.000001+02", "-infinity", "0044-03-15 12:00Z BC"},
		pgcopy.Time:        {"00:00", "17:05:09.25", "24:00"}, pgcopy.Float4: {"0.1"}, pgcopy.Float8: {"-4.35", "NaN", "Infinity", "1e30"},
		"integer[]": {"{}", "{{1},{NULL}}", "[0:1]={1,2}"}, "text[]": {`{"","NULL","a,b"}`},
		pgcopy.UUID: {"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"}, pgcopy.Bytea: {`\x00ff`}, pgcopy.JSONB: {`{"b":1,"a":[]}`}, "inet": {"192.0.2.1"},
	} {
		for _, text := range texts {
			result := conn.ExecParams(t.Context(), "select $1::"+string(as)+", $1::"+string(as)+"::text", [][]byte{[]byte(text)}, nil, nil, []int16{1}).Read()
			if result.Err != nil {
				t.Fatal(result.Err)
			}
			if got, want := pgcopy.AppendText(nil, as, result.Rows[0][0]), result.Rows[0][1]; !bytes.Equal(got, want) {
				t.Errorf("%s %q is written as %q, want %q", as, text, got, want)
			}
		}
	}
}
