package httpapi

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

// takeTable adds the records of a CSV or TSV reply. Every program sees its fields as strings, so that what it
// sees depends on that reply alone. If records has no program, the reply is kept, to be read as a file is.
func (p *page) takeTable(ctx context.Context, how reading, records *Records) error {
	if !utf8.Valid(p.reply.Body) {
		return errors.New(`the reply is not UTF-8, and declares no other charset; set format.encoding, as in format = { encoding = "windows-1252" }`)
	}
	p.isTable = true
	how.format.Encoding, how.format.Private = "", records.private
	survey, err := surveyPage(ctx, records.pageName(p.number), p.reply.Body, how.format)
	if err != nil {
		return err
	}
	p.hasBlankRow = survey.Parts[0].BlankRows > 0
	table := newStringTable(ctx, survey)
	p.body = rawjson.Generate(table)
	err = p.judgeHeader(table, how.format, records)
	if err == nil && how.needsBody {
		err = table.checkForProgram()
	}
	if err != nil {
		return err
	}
	if how.selector != nil && !how.selector.yieldsTheList() {
		return p.runSelector(ctx, how.selector, records)
	}
	p.notice(p.body)
	if how.selector == nil {
		return records.keepTable(p, how.format, survey)
	}
	for _, record := range p.body.Elements() {
		if err := records.Add(record.Bytes(), nil); err != nil {
			return err
		}
	}
	return nil
}

// pageName is what messages call the page at hand, where they would name a file.
func (r *Records) pageName(number int) string {
	if len(r.parent.Values) == 0 {
		return fmt.Sprintf("page %d", number)
	}
	return fmt.Sprintf("page %d for the parent with %s", number, describeParent(r.parent))
}

func surveyPage(ctx context.Context, name string, body []byte, format fileformat.Options) (*fileformat.Survey, error) {
	return fileformat.NewSurvey(ctx, fileformat.InMemory(name, body), format)
}

// judgeHeader fails a reply with no rows whose one line is not the dataset's header. It may be a message, such as "Quota exceeded".
func (p *page) judgeHeader(table stringTable, format fileformat.Options, records *Records) error {
	if len(records.known) == 0 {
		return records.first.checkHeader(p, table, format, records)
	}
	isKnown := func(c drivers.Column) bool { return p.like.isField(c.Name) }
	if table.Len() > 0 || len(table.columns) == 0 || slices.ContainsFunc(table.columns, isKnown) {
		return nil
	}
	return records.Unexpected(p.reply, errors.New("the reply has no rows, and its header names none of the dataset's columns"))
}

// checkOneFormat is told of each page with records. A value such as TRUE or 7 would mean one thing in CSV and another in JSON.
func (r *Records) checkOneFormat(p *page) error {
	r.hasTable = r.hasTable || p.isTable
	r.hasJSON = r.hasJSON || !p.isTable
	if r.hasTable && r.hasJSON {
		return errors.New("some replies have their records in CSV or TSV and others in JSON; set Accept in request.headers to ask for one format")
	}
	return nil
}
