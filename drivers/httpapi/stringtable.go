package httpapi

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/fileformat"
	"github.com/rowmill/rowmill/drivers/httpapi/client"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// maxRepeatedNames bounds the bytes that a program's records gain over their CSV reply, as each repeats the header's names.
const maxRepeatedNames = 4 * client.MaxReplySize

// stringTable is a CSV or TSV reply as programs see it: an object for each row, with
// each field as the string that was written, or null. It implements rawjson.Generator.
type stringTable struct {
	ctx     context.Context
	survey  *fileformat.Survey
	columns []drivers.Column
}

func newStringTable(ctx context.Context, survey *fileformat.Survey) stringTable {
	table := stringTable{ctx: ctx, survey: survey}
	for _, name := range survey.Parts[0].Names() {
		table.columns = append(table.columns, drivers.Column{Name: name, Type: pgcopy.Text})
	}
	return table
}

func (t stringTable) Len() int { return int(t.survey.Rows()) }

func (t stringTable) Start() func() ([]byte, error) {
	// The reply is in memory, so there is nothing to close.
	rows := rowReader{rows: fileformat.Read(t.ctx, t.columns, "", t.survey)}
	var record []byte
	return func() ([]byte, error) {
		if err := rows.next(); err != nil {
			return nil, err
		}
		record = append(record[:0], '{')
		for i, column := range t.columns {
			if i > 0 {
				record = append(record, ',')
			}
			record = append(appendString(record, column.Name), ':')
			switch value, bad := rows.field(); {
			case bad != nil:
				// The spool judges it in turn, if the program passes it on.
				record = appendString(record, bad.Value)
			case value == nil:
				record = append(record, "null"...)
			default:
				record = appendString(record, value)
			}
		}
		record = append(record, '}')
		return slices.Clone(record), nil
	}
}

func appendString[Text string | []byte](record []byte, text Text) []byte {
	record, _ = jsontext.AppendQuote(record, text) // A reply that is not UTF-8 has been refused.
	return record
}

// checkForProgram fails if the reply is too large for a program, or has a row that cannot be cut into the columns.
func (t stringTable) checkForProgram() error {
	var names int64
	for _, column := range t.columns {
		names += int64(len(column.Name))
	}
	if names*t.survey.Rows() > maxRepeatedNames {
		return fmt.Errorf("for a jq program, the header's names would take more than %d MiB over all the rows; ask the API for smaller pages", maxRepeatedNames>>20)
	}
	if t.survey.Parts[0].BadRows == 0 {
		return nil
	}
	// No reply has a column without a name, so only the bad rows have a bad value in it.
	rows := rowReader{rows: fileformat.Read(t.ctx, []drivers.Column{{Type: pgcopy.Text}}, "", t.survey)}
	for {
		if err := rows.next(); err != nil {
			return err
		}
		if _, bad := rows.field(); bad != nil {
			return fmt.Errorf("a value %s; a jq program cannot be given such a row, so on_bad_value applies only where none reads the reply", bad.Reason)
		}
	}
}
