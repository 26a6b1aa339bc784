package pgstream

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Request is a query and the commands that run around it. All of it takes one round trip.
type Request struct {
	SQL string
	// Prepared, if set, is the name under which the SQL has been prepared, with its parameters' types.
	Prepared string
	// Params are nil for NULL. They are in text form, unless ParamFormats has a 1 in their place.
	Params       [][]byte
	ParamFormats []int16
	// ParamOIDs are their types. An OID of 0, or none, lets the server infer the type.
	ParamOIDs []uint32
	// Formats has a format for each column: 1 for binary, 0 for text. The default
	// is binary for all. A field in text form is for the caller to convert.
	Formats []int16

	// First runs before the query is parsed, Planned between its planning and its
	// first row, and Last after its last row. Planned needs an open transaction.
	First, Planned, Last []Command
}

// Command is a statement with a small result.
type Command struct {
	SQL string
	// Prepared, if set, is the name under which the SQL has been prepared.
	Prepared string
	// Params are in text form.
	Params [][]byte
	// Inspect, if set, is given the result in binary form. An error from it ends the Stream.
	Inspect func(*pgcopy.Buffer) error
}

var allBinary = []int16{1}

// send queues the request's messages. It returns its statements in the order in which they complete, with nil for the query.
func (r Request) send(frontend *pgproto3.Frontend) (order []*Command) {
	sendCommands := func(commands []Command) {
		for _, command := range commands {
			if command.Prepared == "" {
				frontend.SendParse(&pgproto3.Parse{Query: command.SQL})
			}
			frontend.SendBind(&pgproto3.Bind{PreparedStatement: command.Prepared, Parameters: command.Params, ResultFormatCodes: allBinary})
			frontend.SendExecute(&pgproto3.Execute{})
			order = append(order, &command)
		}
	}
	var portal string
	if len(r.Planned) > 0 {
		// The unnamed portal would be replaced by the next command's.
		portal = "rowmill"
	}
	if r.Formats == nil {
		r.Formats = allBinary
	}
	sendCommands(r.First)
	if r.Prepared == "" {
		frontend.SendParse(&pgproto3.Parse{Query: r.SQL, ParameterOIDs: r.ParamOIDs})
	}
	frontend.SendBind(&pgproto3.Bind{DestinationPortal: portal, PreparedStatement: r.Prepared, Parameters: r.Params, ParameterFormatCodes: r.ParamFormats,
		ResultFormatCodes: r.Formats})
	frontend.SendDescribe(&pgproto3.Describe{ObjectType: 'P', Name: portal})
	sendCommands(r.Planned)
	frontend.SendExecute(&pgproto3.Execute{Portal: portal})
	order = append(order, nil)
	if portal != "" {
		frontend.SendClose(&pgproto3.Close{ObjectType: 'P', Name: portal})
	}
	sendCommands(r.Last)
	frontend.SendSync(&pgproto3.Sync{})
	return order
}
