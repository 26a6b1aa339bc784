package table

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Respell parses text as a value of a type, and returns it as pgcopy.AppendText writes that value. For an integer,
// "007" becomes "7". If the text is not valid for the type, it is returned as it is, with false. Respell must be called
// in a transaction.
func Respell(ctx context.Context, conn *pgx.Conn, text string, as pgcopy.Type) (spelled string, valid bool, err error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && as == pgcopy.Int8 || err == nil && as == pgcopy.Int4 && n == int64(int32(n)) {
		return strconv.FormatInt(n, 10), true, nil
	}
	if as.IsText() {
		return string(pgcopy.AppendText(nil, as, []byte(text))), true, nil
	}
	value, valid, err := parseValue(ctx, conn, text, as)
	if !valid {
		return text, false, err
	}
	if as, err = SpelledAs(ctx, conn, as); err != nil {
		return text, false, err
	}
	return string(pgcopy.AppendText(nil, as, value)), true, nil
}

// SpelledAs returns the type to give pgcopy.AppendText for values of type t. That is t itself, or text if t is an enum,
// which only the warehouse's catalog can tell.
func SpelledAs(ctx context.Context, conn *pgx.Conn, t pgcopy.Type) (pgcopy.Type, error) {
	if pgcopy.CanFormat(t) {
		return t, nil
	}
	var isEnum bool
	err := conn.QueryRow(ctx, `select exists (select from pg_type where oid = to_regtype($1) and typtype = 'e')`, t).Scan(&isEnum)
	if isEnum {
		return pgcopy.Text, err
	}
	return t, err
}

// parseValue parses text as a binary value of a type. It reports false if the text is not valid, or would lose a part
// such as its time of day. It must be called in a transaction.
func parseValue(ctx context.Context, conn *pgx.Conn, text string, as pgcopy.Type) (value []byte, valid bool, err error) {
	values, err := Conversion{conn, pgcopy.Text, unbounded(as)}.Values(ctx, [][]byte{[]byte(text)})
	if err != nil {
		return nil, false, err
	}
	return values[0], values[0] != nil, nil
}
