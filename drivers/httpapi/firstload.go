package httpapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers"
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
}

// checkHeader fails if a CSV or TSV reply has no rows, and shares no name with the others.
func (f *firstLoad) checkHeader(p *page, table stringTable, records *Records) error {
	if len(table.columns) == 0 {
		return nil
	}
	hasRows := table.Len() > 0
	isSeen := func(c drivers.Column) bool { return f.names[strings.ToLower(c.Name)] }
	switch {
	case f.names == nil:
		f.names, f.rowless = map[string]bool{}, records.Quote(p.reply.Body)
	case slices.ContainsFunc(table.columns, isSeen):
	case f.rowless != "":
		return fmt.Errorf("an earlier reply had no rows, and its header names none of this one's columns; the API sent %s, and now %s", f.rowless, records.Quote(p.reply.Body))
	case !hasRows:
		return records.Unexpected(p.reply, errors.New("the reply has no rows, and its header names none of the earlier replies' columns"))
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
	if p.familiar {
		f.hasRecord = true
	} else if found := p.like.errorOnTheWay(p.body); f.message == "" && isOnlyMessage(found) {
		f.message = records.Quote(found.Bytes())
	}
	if f.hasRecord && f.message != "" {
		return fmt.Errorf("this reply or an earlier one has only a message where the others have records; the API sent %s", f.message)
	}
	return nil
}
