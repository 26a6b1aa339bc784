package httpapi

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/document"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

// fieldWord matches what may be a field's name in a program: a word, or what stands in quotes.
var fieldWord = regexp.MustCompile(`"[^"]*"|\w+`)

// likeness tells a dataset's records from the errors and envelopes that an API may send in their place.
// A record is an object with a value in one of the dataset's fields. The fields that errors have too do not count.
type likeness struct {
	// columns are the dataset's, and words those in its program. Both are in lower case.
	columns, words map[string]bool
	// plain says that errors have fields like all of the columns, so that there is nothing else to go by.
	plain bool
}

func newLikeness(known []drivers.Column, selector *program) likeness {
	l := likeness{columns: map[string]bool{}, words: map[string]bool{}, plain: true}
	for _, column := range known {
		l.addColumn(column.Name)
	}
	if selector != nil {
		for _, word := range fieldWord.FindAllString(strings.ToLower(selector.text), -1) {
			l.words[strings.Trim(word, `"`)] = true
		}
	}
	return l
}

func (l *likeness) addColumn(name string) {
	l.columns[strings.ToLower(cmp.Or(name, document.Unnamed))] = true
	l.plain = l.plain && errorField.MatchString(name)
}

func (l likeness) isColumn(name string) bool {
	return l.columns[strings.ToLower(cmp.Or(name, document.Unnamed))]
}
func (l likeness) isNamed(name string) bool { return l.words[strings.ToLower(name)] }
func (l likeness) isField(name string) bool { return l.isColumn(name) || l.isNamed(name) }

// namesMessage reports whether the program names a field in which an object has a message, and so judges that itself.
func (l likeness) namesMessage(object rawjson.Value) bool {
	for name := range object.Members() {
		if messageField.MatchString(name) && l.isNamed(name) {
			return true
		}
	}
	return false
}

// isTelling reports whether a field marks a record. Before the first load, any may.
func (l likeness) isTelling(name string) bool {
	if errorField.MatchString(name) {
		return l.plain && l.isColumn(name)
	}
	return len(l.columns) == 0 || l.isField(name)
}

// hasTelling reports whether any of an object's fields marks a record.
func (l likeness) hasTelling(object rawjson.Value) bool {
	for name := range object.Members() {
		if l.isTelling(name) {
			return true
		}
	}
	return false
}

// isRecord takes one telling field for enough, unless there is cause for doubt: the
// object reports an error, or it stands alone, in no list, and has fields that are new.
func (l likeness) isRecord(object rawjson.Value, alone bool) bool {
	telling, hasNew := 0, false
	for name, value := range object.Members() {
		if !value.IsNull() && l.isTelling(name) {
			telling++
		}
		hasNew = hasNew || !l.isField(name)
	}
	doubtful := alone && hasNew || reportsError(object, l.isField)
	return telling > 1 || telling == 1 && !doubtful
}

// listsRecord reports whether a value is a record, or an array with one.
func (l likeness) listsRecord(value rawjson.Value) bool {
	for _, element := range value.Elements() {
		if l.listsRecord(element) {
			return true
		}
	}
	return l.isRecord(value, false)
}

// holdsRecord reports whether a value is a record or has one inside.
func (l likeness) holdsRecord(value rawjson.Value) bool {
	// Each level reads its text again, so the search is kept shallow.
	const maxDepth = 8
	var search func(rawjson.Value, int) bool
	search = func(value rawjson.Value, depth int) bool {
		found := l.isRecord(value, false)
		for children := value.Children(); !found && depth < maxDepth && children.Next(); {
			found = search(children.Value, depth+1)
		}
		return found
	}
	return search(value, 0)
}

// errorOnTheWay returns an error that stands where the program looks for records, or else a missing value.
// It goes into the members that the program names, and into an array if each of its elements leads to an error.
func (l likeness) errorOnTheWay(value rawjson.Value) (found rawjson.Value) {
	for _, element := range value.Elements() {
		if l.isRecord(element, false) {
			return rawjson.Value{}
		}
		if found = l.errorOnTheWay(element); !found.Exists() {
			return found
		}
	}
	if isOnlyMessage(value) || reportsError(value, l.isNamed) || hasErrorCode(value, l.isNamed) {
		return value
	}
	for name, member := range value.Members() {
		if l.isNamed(name) && !found.Exists() {
			found = l.errorOnTheWay(member)
		}
	}
	return found
}
