package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/itchyny/gojq"

	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
	"github.com/rowmill/rowmill/drivers/httpapi/jq"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

// The names by which APIs say that there is another page, and lead to it.
var (
	moreName = regexp.MustCompile(`(?i)^has_?(more|next_?page)$`)
	nextName = regexp.MustCompile(`(?i)^(@odata\.)?next_?(page)?_?(url|link|token|cursor)?$`)
	// nextHeader is nextName for a header. Its value is text, so noNextValues are how it says that there is no next page.
	nextHeader   = regexp.MustCompile(`(?i)^(x-)?next(-page)?(-(url|link|token|cursor))?$`)
	noNextValues = []string{"", "0", "-1", "null", "none", "false"}
)

const noRecordsHint = `if that is how this API says that there are no records, write []? for [], as in ".data[]?"`

// page is a reply whose records have been taken.
type page struct {
	reply *client.Reply
	// body is missing if the status is 204.
	body rawjson.Value
	// isTable says that the reply is in CSV or TSV.
	isTable bool
	// hasBlankRow says that such a reply has a row with no value, which is no record.
	hasBlankRow bool
	// number counts the pages of a read, from 1.
	number int
	// records counts those that the page added.
	records int64
	// listed says that the API sent records, even if the program dropped them all.
	listed bool
	like   likeness
	// familiar says that one of its records is like the dataset's.
	familiar bool
	// sample is one of its records.
	sample rawjson.Value
}

// notice is told of a record or an array of them, until one is familiar.
func (p *page) notice(list rawjson.Value) {
	p.familiar = p.like.listsRecord(list)
	if !p.sample.Exists() {
		p.sample = firstObject(list)
	}
}

// firstObject returns an object as it is, or the first one in an array, or else a missing value.
func firstObject(value rawjson.Value) rawjson.Value {
	if value.IsObject() {
		return value
	}
	for _, element := range value.Elements() {
		if found := firstObject(element); found.Exists() {
			return found
		}
	}
	return rawjson.Value{}
}

// takePage adds a reply's records, whatever its format.
func takePage(ctx context.Context, reply *client.Reply, number int, how reading, records *Records) (*page, error) {
	p, before := &page{reply: reply, number: number, like: newLikeness(records.known, how.selector)}, records.Len()
	if reply.Status == http.StatusNoContent {
		return p, nil
	}
	if err := p.take(ctx, how, records); err != nil {
		return nil, err
	}
	p.records = records.Len() - before
	p.listed = p.listed || p.records > 0
	if err := p.judge(how.selector, records); err != nil || p.records == 0 {
		return p, err
	}
	return p, records.checkOneFormat(p)
}

// reading is how a dataset reads its replies.
type reading struct {
	format   fileformat.Options
	selector *program
	// needsBody says that some program reads the reply.
	needsBody bool
}

func (p *page) take(ctx context.Context, how reading, records *Records) error {
	err := toUTF8(p.reply, how.format.Encoding)
	if err != nil {
		return err
	}
	switch how.format.Type = typeOfReply(p.reply, how.format.Type); how.format.Type {
	case fileformat.CSV, fileformat.TSV:
		if err := p.takeTable(ctx, how, records); err != nil {
			return err
		}
		return p.body.Err()
	case fileformat.JSONLines:
		err = p.readLines(records)
	}
	if err != nil {
		return err
	}
	err = p.takeJSON(ctx, how.selector, records)
	if errors.Is(err, errNotJSON) && !client.IsHTML(p.reply.Body) {
		return fmt.Errorf(`%w; if it is JSON Lines or CSV, set format.type to "jsonl" or "csv"`, err)
	}
	return err
}

// takeJSON adds the records of a JSON body. Those in an array at a plain path go straight
// from the text to the spool. Any others pass through the program.
func (p *page) takeJSON(ctx context.Context, selector *program, records *Records) error {
	reply := p.reply
	stream := streamFor(selector, records)
	var err error
	if p.body, err = records.parse(reply, stream); err != nil {
		return err
	}
	var list rawjson.Value
	if stream != nil {
		list = p.body.Get(stream.Path...)
	}
	switch {
	case reportsError(p.body, selector.startsByReading):
		err = records.reportedError(p.body)
	case list.IsArray():
		records.Note(list.Bytes())
		p.notice(list)
	case selector == nil:
		err = records.Unexpected(reply, errors.New(`the reply is not an array; set records to a jq program such as ".data[]", or to "." if it is one record`))
	case !jsontext.Value(reply.Body).IsValid(jsontext.AllowDuplicateNames(true)):
		err = errors.New(`the reply has invalid UTF-8 or half a surrogate pair, which jq would alter; with a plain path such as ".data[]" for records, on_bad_value decides`)
	default:
		err = p.runSelector(ctx, selector, records)
	}
	return err
}

// judge fails a page by what it gave: records that are not the dataset's, or no records and an error on the way to them.
func (p *page) judge(selector *program, records *Records) error {
	switch {
	case p.records > 0 && len(records.known) == 0:
		return records.first.checkRecords(p, records)
	case p.records > 0 && !p.familiar:
		return records.Unexpected(p.reply, errors.New(`no record on this page is like the dataset's earlier ones; `+
			`if the fields have changed, name some of the new ones in records, as in ".data[] | {id, name} + ."`))
	case p.records > 0:
		return nil
	case !p.listed && hasErrorCode(p.body, selector.startsByReading):
		return records.reportedError(p.body)
	}
	if found := p.like.errorOnTheWay(p.body); found.Exists() && !selector.raisesErrors() {
		return fmt.Errorf("%w; if that only means no records, let records judge it, as in %s", records.reportedError(found),
			`'if .data or .message == "none" then .data[]? else error(.message) end'`)
	}
	return nil
}

// streamFor returns nil unless the program is a plain path, or there is none.
func streamFor(selector *program, records *Records) *rawjson.Stream {
	stream := &rawjson.Stream{Element: func(decoder *jsontext.Decoder) error { return records.add(decoder, nil) }}
	if selector == nil {
		return stream
	}
	if !selector.isPlainPath() {
		return nil
	}
	stream.Path, _ = selector.Names()
	if selector.Iterates() {
		stream.Element = records.addOneOrMany
	}
	return stream
}

// runSelector adds the records that the program yields. It fails where the
// reply has something else in their place, which jq would take for no records.
func (p *page) runSelector(ctx context.Context, selector *program, records *Records) error {
	before, yieldsEmptyObject := records.Len(), false
	check := &listCheck{selector: selector, records: records, like: p.like}
	var judged rawjson.Value
	lists, err := selector.run(ctx, p.body, func(output any) error {
		if object, isObject := output.(map[string]any); isObject && len(object) == 0 {
			yieldsEmptyObject = true
		}
		if !p.familiar {
			judged = jq.Text(output)
			p.notice(judged)
		}
		return addOutput(output, selector, records)
	}, check.notice)
	if records.Len() == before+1 && lists.Entries == 0 && judged.IsObject() {
		p.familiar = p.like.isRecord(judged, true)
	}
	p.listed = lists.Entries > 0
	fault := check.result(records.Len() > before || lists.Filled)
	switch {
	case errors.Is(err, jq.NotListError{Type: "null"}):
		err = fmt.Errorf("%w; %s", err, noRecordsHint)
	case err != nil:
	case fault != nil:
		err = fault
	case yieldsEmptyObject && !p.listed:
		err = &programError{selector, fmt.Errorf("yields an empty object, not a list of records; %s", noRecordsHint)}
	}
	if _, failed := errors.AsType[*programError](err); failed {
		return records.Unexpected(p.reply, err)
	}
	return err
}

// addOutput adds one record, or an array of them.
func addOutput(output any, selector *program, records *Records) error {
	if output == nil {
		return &programError{selector, fmt.Errorf("yields null; %s", noRecordsHint)}
	}
	list, isList := output.([]any)
	if !isList {
		list = []any{output}
	}
	for _, record := range list {
		text, err := gojq.Marshal(record)
		if err != nil {
			return err
		}
		if err := records.Add(text, nil); err != nil {
			return err
		}
	}
	return nil
}

// claimsMore reports whether the reply says, in a common way, that another page
// follows. Some APIs link on even from an empty page, where a link does not count.
func (p *page) claimsMore() bool {
	if p.listed && leadsOn(p.reply.Header) {
		return true
	}
	top := p.body
	for _, holder := range []rawjson.Value{top, top.Get("links"), top.Get("meta"), top.Get("paging"), top.Get("pagination")} {
		for name, value := range holder.Members() {
			if value.Kind() == jsontext.KindTrue && moreName.MatchString(name) || p.listed && !value.IsBlank() && nextName.MatchString(name) {
				return true
			}
		}
	}
	return false
}

// leadsOn reports whether a reply's headers name a next page in a common way.
func leadsOn(header http.Header) bool {
	for name := range header {
		if nextHeader.MatchString(name) && !slices.Contains(noNextValues, strings.ToLower(header.Get(name))) {
			return true
		}
	}
	return nextLink(header) != ""
}
