package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

// firstLoad tells an API's message from a page of records while the dataset has no columns to go by.
// It goes by the read's other replies instead, whether they come before the message or after it.
type firstLoad struct {
	// names are those in the CSV and TSV headers so far, in lower case.
	names map[string]bool
	// rowless quotes the first CSV or TSV reply, for as long as none has had rows.
	rowless string
	// message quotes the first record that was nothing but a message, on a page with no other kind.
	message string
	// hasRecord says that some page had a record that is more than that.
	hasRecord bool
	// loneError quotes the first record that looks like an error and is alone on its page. hasOther says that some page had other records.
	loneError string
	hasOther  bool
	// mayBeSentence says that the first header is one field that reads like a message, and that format.header does not vouch for it.
	mayBeSentence bool
	// fields are the ownFields of one record from each page. suspect quotes the first such record, for as long as each may be an error.
	fields  map[string]bool
	suspect string
}

// checkHeader fails if a CSV or TSV reply shares no name with the others. Its first line may be a message, or a row.
func (f *firstLoad) checkHeader(p *page, table stringTable, format fileformat.Options, records *Records) error {
	if len(table.columns) == 0 {
		return nil
	}
	hasRows := table.Len() > 0
	isSeen := func(c drivers.Column) bool { return f.names[strings.ToLower(c.Name)] }
	switch {
	case f.names == nil:
		f.names, f.rowless = map[string]bool{}, records.Quote(p.reply.Body)
		name := table.columns[0].Name
		f.mayBeSentence = format.Header == 0 && len(table.columns) == 1 && (strings.Contains(name, " ") || errorField.MatchString(name))
	case slices.ContainsFunc(table.columns, isSeen):
	case f.rowless != "":
		return fmt.Errorf("an earlier reply had no rows, and its header names none of this one's columns; the API sent %s, and now %s", f.rowless, records.Quote(p.reply.Body))
	case !hasRows:
		return records.Unexpected(p.reply, errors.New("the reply has no rows, and its header names none of the earlier replies' columns"))
	case !slices.ContainsFunc(table.columns, func(c drivers.Column) bool { return p.like.isNamed(c.Name) }):
		return records.Unexpected(p.reply, errors.New("the reply's header names none of the earlier replies' columns, so it may be a message or a row; "+
			`if it is a header, name one of its fields in records, as in ".[] | {id} + ."`))
	}
	if hasRows {
		f.rowless = ""
	}
	for _, column := range table.columns {
		f.names[strings.ToLower(column.Name)] = true
	}
	return nil
}

// checkRecords is told of each page with records. It fails once one has given only messages, and another has given more.
func (f *firstLoad) checkRecords(p *page, records *Records) error {
	var found rawjson.Value
	if p.familiar {
		f.hasRecord = true
	} else {
		found = p.like.errorOnTheWay(p.body)
	}
	if f.message == "" && isOnlyMessage(found) {
		f.message = records.Quote(found.Bytes())
	}
	// A failed job or a probe has a status too, but also fields of its own, and no message.
	explains := found.Exists() && (hasMessage(found) || ownFields(found) == nil)
	if !explains || p.records > 1 || p.like.namesMessage(found) {
		f.hasOther = true
	} else if f.loneError == "" {
		f.loneError = records.Quote(found.Bytes())
	}
	if f.hasRecord && f.message != "" {
		return fmt.Errorf("this reply or an earlier one has only a message where the others have records; the API sent %s", f.message)
	}
	if found.Exists() {
		return f.checkFields(found, p.like, records)
	}
	return f.checkFields(p.sample, p.like, records)
}

// checkFields is told of one record from each page. It fails if that shares no field with the earlier ones, and either side may be an error.
func (f *firstLoad) checkFields(record rawjson.Value, like likeness, records *Records) error {
	names := ownFields(record)
	if names == nil {
		return nil
	}
	var suspect string
	if mayBeError(record) && !like.namesMessage(record) {
		suspect = records.Quote(record.Bytes())
	}
	isShared := slices.ContainsFunc(names, func(name string) bool { return f.fields[name] })
	switch either := cmp.Or(suspect, f.suspect); {
	case f.fields == nil:
		f.fields, f.suspect = map[string]bool{}, suspect
	case !isShared && either != "":
		return fmt.Errorf(`this reply or an earlier one looks like an error, and shares no field with the others; the API sent %s; `+
			`if that is a record, name its message in records, as in ".[] | {message} + ."`, either)
	case suspect == "":
		f.suspect = ""
	}
	for _, name := range names {
		f.fields[name] = true
	}
	return nil
}

// checkAll comes after the last reply. It fails if none had more than what looks like an error.
func (f *firstLoad) checkAll() error {
	switch {
	case f.hasOther:
		return nil
	case f.loneError != "":
		return fmt.Errorf(`no reply has more than one record, and each of those looks like an error; the API sent %s; `+
			`if that is a record, name its fields in records, as in ".[] | {message, status}"`, f.loneError)
	case f.rowless != "" && f.mayBeSentence:
		return fmt.Errorf("no reply has rows, and the header looks like a message; the API sent %s; if it is a header, set format.header = 1", f.rowless)
	default:
		return nil
	}
}
