package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowmill/rowmill/drivers"
)

func (s *session) Describe(ctx context.Context, query drivers.Query) (shape drivers.Shape, err error) {
	known := key{name: query.Key}
	if at, err := drivers.Find(query.Known, query.Key); err == nil {
		known = keyOf(query.Known[at])
	}
	// The key's type is told by all the documents, and not just by the new ones.
	query.Vars.Cursor = drivers.Value{}
	c, err := s.source.command(query, known)
	if err != nil {
		return shape, err
	}
	kind, err := s.collectionKind(ctx, c)
	if err != nil {
		return shape, err
	}
	if query.Text == nil && kind == plainCollection {
		shape.PrimaryKey = []string{"_id"}
	}
	if shape.PrimaryKey != nil && (len(query.PrimaryKey) == 0 || slices.Equal(query.PrimaryKey, shape.PrimaryKey)) {
		if err := s.refuseTwins(ctx, c); err != nil {
			return shape, err
		}
	}
	if query.Key == "" {
		return shape, nil
	}

	found, err := s.findKey(ctx, c, known)
	switch {
	case err != nil:
		return shape, query.WithoutValues(err, query.Known)
	case found.kind == stringKey && query.CursorType != "" && query.CursorType != drivers.CursorText:
		return shape, &drivers.SettingError{Key: "cursor_type", Err: fmt.Errorf("the key %q holds strings; remove cursor_type to compare them as text, or convert them in a pipeline", found.name)}
	case found.kind == nil:
		found.kind = cursorKinds[query.CursorType]
	}
	if found.kind != nil {
		shape.Columns = []drivers.Column{found.column()}
	}
	return shape, nil
}

// findKey learns the key's spelling and kind from the documents. It keeps the
// known kind for as long as one of them has it, or none has a key.
func (s *session) findKey(ctx context.Context, c command, known key) (key, error) {
	if known.kind != nil {
		if sample, err := s.first(ctx, c, doc(known.name, ofTypes(known.kind.holds))); err != nil || sample != nil {
			return known, err
		}
	}
	name := known.name
	sample, err := s.first(ctx, c, doc(name, doc("$ne", nil)))
	if err == nil && sample == nil {
		if name, err = s.spelling(ctx, c, name); err == nil && name != known.name {
			sample, err = s.first(ctx, c, doc(name, doc("$ne", nil)))
		}
	}
	if err != nil || sample == nil {
		return key{name, known.kind}, err
	}

	held := sample.Lookup(name).Type
	at := slices.IndexFunc(keyKinds, func(kind *keyKind) bool { return slices.Contains(kind.holds, held) })
	if at < 0 {
		return key{}, &drivers.SettingError{Key: "key", Err: fmt.Errorf("%q is of BSON type %s; a key must be an ObjectId, a date, a number or a string", name, held)}
	}
	found := key{name, keyKinds[at]}
	if found.kind == integerKey || found.kind == doubleKey {
		others := slices.DeleteFunc(slices.Clone(numberKey.holds), func(t bson.Type) bool { return slices.Contains(found.kind.holds, t) })
		if sample, err = s.first(ctx, c, doc(name, ofTypes(others))); sample != nil {
			found.kind = numberKey
		}
	}
	return found, err
}

// spelling is name in the letter case of the first document, if that has such a field.
func (s *session) spelling(ctx context.Context, c command, name string) (string, error) {
	sample, err := s.first(ctx, c, bson.D{})
	if err != nil || sample == nil {
		return name, err
	}
	fields, err := sample.Elements()
	columns := make([]drivers.Column, len(fields))
	for i, field := range fields {
		columns[i].Name = field.Key()
	}
	if at, err := drivers.Find(columns, name); err == nil {
		name = columns[at].Name
	}
	return name, err
}

// first is a document of the result that matches the filter, or nil.
func (s *session) first(ctx context.Context, c command, filter bson.D) (found bson.Raw, err error) {
	err = s.each(ctx, c.then(doc("$match", filter), doc("$limit", 1)), 0, func(document bson.Raw) error {
		found = slices.Clone(document)
		return nil
	})
	return found, err
}

func ofTypes(types []bson.Type) bson.D {
	numbers := make([]int32, len(types))
	for i, t := range types {
		numbers[i] = int32(t)
	}
	return doc("$type", numbers)
}

// bytewise is the locale of the collation that compares strings by their bytes.
const bytewise = "simple"

// compareBytewise makes the server order a string key as the refresh does.
func (s *session) compareBytewise(ctx context.Context, c *command, isTable bool) error {
	var locale string
	switch {
	case isTable:
		c.options.Collation = &options.Collation{Locale: bytewise}
	case c.options.Collation != nil:
		locale = c.options.Collation.Locale
	default:
		found, err := s.client.Database(c.database).ListCollectionSpecifications(ctx, doc("name", c.collection))
		if err != nil || len(found) == 0 {
			return classify(ctx, err)
		}
		locale, _ = found[0].Options.Lookup("collation", "locale").StringValueOK()
	}
	if locale != "" && locale != bytewise {
		// Another collation would change what the user's own filter matches, so that is for them to say.
		return &drivers.SettingError{Key: "key", Err: errors.New(`a string key is compared byte by byte, and this query runs under the collation "` + locale + `"; add "collation": {"locale": "simple"} to it`)}
	}
	return nil
}
