package table

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/drivers/pgstream"
	"github.com/rowmill/rowmill/refresh/rows"
)

// statement collects the parameters of a SQL statement while its text is being built. Such a statement is never
// prepared under a name, since the tables that it refers to may change.
type statement struct {
	conn   *pgx.Conn
	params [][]byte
	// formats say whether each of params is text or binary.
	formats []int16
}

func (t *Table) statement() *statement { return &statement{conn: t.conn} }

// bind adds a parameter, whose type the server infers, and returns its placeholder.
func (s *statement) bind(text string) string {
	return s.add(append([]byte{}, text...), pgx.TextFormatCode)
}

// bindBinary is bind for a value in binary form. The statement must cast it to its type.
func (s *statement) bindBinary(value []byte) string { return s.add(value, pgx.BinaryFormatCode) }

func (s *statement) add(value []byte, format int16) string {
	s.params, s.formats = append(s.params, value), append(s.formats, format)
	return "$" + strconv.Itoa(len(s.params))
}

func (s *statement) bindInt(n int64) string { return s.bind(strconv.FormatInt(n, 10)) }

// exec returns the number of rows affected.
func (s *statement) exec(ctx context.Context, sql string) (int64, error) {
	tag, err := s.conn.PgConn().ExecParams(ctx, sql, s.params, nil, s.formats, nil).Close()
	return tag.RowsAffected(), err
}

// texts returns the first column of each row, as text. NULL is empty.
func (s *statement) texts(ctx context.Context, sql string) ([]string, error) {
	result := s.conn.PgConn().ExecParams(ctx, sql, s.params, nil, s.formats, nil).Read()
	var texts []string
	for _, row := range result.Rows {
		texts = append(texts, string(row[0]))
	}
	return texts, result.Err
}

// count returns the number of rows that a from clause gives.
func (s *statement) count(ctx context.Context, from string) (int64, error) {
	texts, err := s.texts(ctx, "select count(*)"+from)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(texts[0], 10, 64)
}

func (s *statement) stream(ctx context.Context, sql string) rows.Stream {
	return func(yield func(*pgcopy.Buffer) error) error {
		stream, err := pgstream.Start(ctx, s.conn.PgConn(), pgstream.Request{SQL: sql, Params: s.params, ParamFormats: s.formats})
		if err != nil {
			return err
		}
		defer stream.Close()
		return rows.Next(stream.Next).Stream()(yield)
	}
}

// Query yields the result of a select. The connection is busy while the Stream runs.
func Query(ctx context.Context, conn *pgx.Conn, sql string) rows.Stream {
	return (&statement{conn: conn}).stream(ctx, sql)
}

// Describe returns the columns of a select, without running it.
func Describe(ctx context.Context, conn *pgx.Conn, sql string) ([]drivers.Column, error) {
	description, err := conn.PgConn().Prepare(ctx, "", sql, nil)
	if err != nil {
		return nil, err
	}
	var oids []uint32
	var modifiers []int32
	for _, field := range description.Fields {
		oids, modifiers = append(oids, field.DataTypeOID), append(modifiers, field.TypeModifier)
	}
	var types []string
	err = conn.QueryRow(ctx, `select array(select format_type(t, m) from unnest($1::oid[], $2::int[]) u(t, m))`, oids, modifiers).Scan(&types)
	columns := make([]drivers.Column, len(types))
	for i, name := range types {
		columns[i] = drivers.Column{Name: description.Fields[i].Name, Type: pgcopy.Type(name)}
	}
	return columns, err
}

// ResolveType returns the type that a user means by a name such as "varchar(20)".
func ResolveType(ctx context.Context, conn *pgx.Conn, name string) (pgcopy.Type, error) {
	// The cast to regtype accepts a type's name and nothing else, which makes it safe to write into SQL.
	check := statement{conn: conn}
	if _, err := check.exec(ctx, "select "+check.bind(name)+"::regtype"); err != nil {
		return "", err
	}
	columns, err := Describe(ctx, conn, "select null::"+name)
	if err != nil {
		return "", err
	}
	return columns[0].Type, nil
}

// script runs statements that take no parameters.
func script(ctx context.Context, conn *pgx.Conn, statements ...string) error {
	return conn.PgConn().Exec(ctx, strings.Join(statements, ";\n")).Close()
}

// Attempt runs do inside a savepoint, so that the transaction can go on if it fails. Rows that do writes get the id of
// a subtransaction, so CountEdited takes them for someone else's edits.
func Attempt(ctx context.Context, conn *pgx.Conn, do func() error) error {
	if err := script(ctx, conn, "savepoint attempt"); err != nil {
		return err
	}
	err := do()
	if err == nil {
		return script(ctx, conn, "release attempt")
	}
	if undoErr := script(ctx, conn, "rollback to attempt", "release attempt"); undoErr != nil {
		return errors.Join(undoErr, err)
	}
	return err
}

// without runs do with some of the planner's methods switched off.
func without(ctx context.Context, conn *pgx.Conn, methods []string, do func() error) error {
	set := func(to string) error {
		return script(ctx, conn, each(methods, ";", func(method string) string { return "set local enable_" + method + " to " + to }))
	}
	if err := set("off"); err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	return set("default")
}

// The SQLSTATEs that are acted on.
const (
	stateBadData   = "22"
	stateOverLimit = "54"
	// stateSyntax is also how some extensions' types refuse a text.
	stateSyntax      = "42601"
	stateNoCast      = "42846"
	stateNoOperator  = "42883"
	stateUnique      = "23505"
	stateForeignKey  = "23503"
	stateExclusion   = "23P01"
	stateLockRefused = "55P03"
	stateDeadlock    = "40P01"
)

// hasState reports whether err is the server's, with a SQLSTATE that starts with one of these.
func hasState(err error, states ...string) bool {
	var server *pgconn.PgError
	if errors.As(err, &server) {
		for _, state := range states {
			if strings.HasPrefix(server.Code, state) {
				return true
			}
		}
	}
	return false
}

// IsDuplicate reports whether err is a unique violation.
func IsDuplicate(err error) bool { return hasState(err, stateUnique) }

// BreaksReference reports whether err is the violation of a foreign key.
func BreaksReference(err error) bool { return hasState(err, stateForeignKey) }

// IsLockTimeout reports whether err says that a lock was not granted in time.
func IsLockTimeout(err error) bool { return hasState(err, stateLockRefused) }

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func each[T any](items []T, separator string, write func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = write(item)
	}
	return strings.Join(parts, separator)
}

// list writes names quoted, each after a prefix such as "t.".
func list(prefix string, names []string) string {
	return each(names, ", ", func(name string) string { return prefix + quote(name) })
}

func definitions(columns []drivers.Column) string {
	return each(columns, ", ", func(c drivers.Column) string { return quote(c.Name) + " " + string(c.Type) })
}
