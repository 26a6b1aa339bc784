package erase

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/rowmill/rowmill/drivers/pgcopy"
	"github.com/rowmill/rowmill/refresh/table"
)

// reject is what a search needs to know of one of the dataset's rejects.
type reject struct {
	ctid    string
	matches bool
	// key is nil if it does not show the table's primary key.
	key   []string
	batch int64
	// unreadable names a column that the search needs, but that the reject has only as hexadecimal bytes.
	unreadable string
}

// searchRejects reads the dataset's rejects, and notes the primary keys of those that match.
func (s *Search) searchRejects(ctx context.Context) error {
	columns := slices.Clone(s.primaryKey)
	for _, w := range s.wanted {
		columns = append(columns, w.column)
	}
	// A reject uses the source names or the warehouse names, depending on the step that rejected it.
	var names []string
	for _, c := range columns {
		names = append(names, c.allNames()...)
	}
	found, _ := s.conn.Query(ctx, `select r.ctid::text, r.batch_id,
			(select jsonb_object_agg(key, value) from jsonb_each_text(r.record) where lower(key) in (select lower(unnest($2::text[]))))
		from rowmill.reject r join rowmill.batch b on b.id = r.batch_id where b.dataset = $1`, s.Dataset.Name, names)
	stored, err := pgx.CollectRows(found, pgx.RowToStructByPos[struct {
		CTID   string
		Batch  int64
		Record map[string]*string
	}])
	if err != nil {
		return err
	}
	for _, row := range stored {
		r := reject{ctid: row.CTID, batch: row.Batch}
		if r.matches, err = s.rejectMatches(ctx, row.Record); err != nil {
			return err
		}
		if r.key, err = s.rejectKey(ctx, row.Record); err != nil {
			return err
		}
		if r.matches {
			r.unreadable = firstUnreadable(row.Record, s.primaryKey)
		} else {
			r.unreadable = firstUnreadable(row.Record, columns)
		}
		s.rejects = append(s.rejects, r)
		if r.matches {
			s.inputMatched = true
			if err := s.note(r.key); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c column) allNames() []string { return slices.Concat([]string{c.source}, c.fetched, c.loaded) }

// textIn returns a column's value in a reject's record, or false if it has none.
func textIn(record map[string]*string, c column) (string, bool) {
	for _, wanted := range c.allNames() {
		for name, value := range record {
			if value != nil && strings.EqualFold(name, wanted) {
				return *value, true
			}
		}
	}
	return "", false
}

// firstUnreadable names the first of some columns that cannot be read in a reject's record.
func firstUnreadable(record map[string]*string, columns []column) string {
	for _, c := range columns {
		if text, _ := textIn(record, c); c.isUnreadable(text) {
			return c.name
		}
	}
	return ""
}

// isUnreadable reports whether a reject's text for the column may be the bytes of a type that has no decoder.
func (c column) isUnreadable(text string) bool {
	return pgcopy.IsHexadecimal(text) && !slices.Contains(c.types, pgcopy.Bytea)
}

// respell returns the canonical text of a column's value, in the first of the column's types for which the text is
// valid.
func (s *Search) respell(ctx context.Context, text string, c column) (string, error) {
	if c.wasHashed() {
		return text, nil
	}
	for _, t := range c.types {
		if spelled, valid, err := table.Respell(ctx, s.conn, text, t); valid || err != nil {
			return canonical(t, spelled), err
		}
	}
	return text, nil
}

func (s *Search) rejectMatches(ctx context.Context, record map[string]*string) (bool, error) {
	for _, w := range s.wanted {
		text, ok := textIn(record, w.column)
		if !ok || w.isUnreadable(text) {
			return false, nil
		}
		if isWanted, err := s.isWanted(ctx, w, text); !isWanted {
			return false, err
		}
	}
	return true, nil
}

func (s *Search) isWanted(ctx context.Context, w wanted, text string) (bool, error) {
	spelled, err := s.respell(ctx, text, w.column)
	if err != nil || spelled == w.respelled || slices.Contains(w.texts, spelled) {
		return err == nil, err
	}
	conversion := s.conversionOf(w.column, pgcopy.Text)
	if plain, err := s.isPlain(ctx, conversion.To); plain || err != nil {
		return false, err
	}
	equal, err := conversion.Equal(ctx, [][]byte{[]byte(text)}, w.texts)
	return slices.Contains(equal, true), err
}

func (s *Search) rejectKey(ctx context.Context, record map[string]*string) (key []string, err error) {
	if !s.relatesInput {
		return nil, nil
	}
	for _, c := range s.primaryKey {
		text, ok := textIn(record, c)
		if !ok || c.isUnreadable(text) {
			return nil, nil
		}
		if text, err = s.respell(ctx, text, c); err != nil {
			return nil, err
		}
		key = append(key, text)
	}
	return key, nil
}

// takes reports whether a reject matches, or is a version of a row that does.
func (s *Search) takes(r reject) bool {
	return r.matches || r.key != nil && s.keys[joined(r.key)] != nil
}

// eraseRejects returns how many rows it removed from the rejects. A row that was stored twice counts once.
// If all is set, it removes the others too, and does not count them.
func (s *Search) eraseRejects(ctx context.Context, all bool) (erased int64, err error) {
	var ctids []string
	counted := map[string]bool{}
	for _, r := range s.rejects {
		isToGo := s.takes(r)
		if isToGo || all {
			ctids = append(ctids, r.ctid)
		}
		if isToGo && (r.key == nil || !counted[joined(r.key)]) {
			counted[joined(r.key)] = true
			erased++
		}
	}
	_, err = s.conn.Exec(ctx, `delete from rowmill.reject where ctid = any($1::text[]::tid[])`, ctids)
	return erased, err
}
