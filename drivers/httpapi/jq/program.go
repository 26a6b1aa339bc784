// Package jq runs a jq program on a reply without decoding the whole reply.
//
// gojq runs the program, but works only on decoded values. So the program is
// first rewritten to fetch each part that it names, such as .links.next or the
// elements of .data[], from the reply's text at the moment that it needs it.
package jq

import (
	"context"

	"github.com/itchyny/gojq"

	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

// Program is a compiled jq program. It is used by one goroutine at a time.
type Program struct {
	code *gojq.Code
	// path is what the whole program amounts to, if isPath is set.
	path   path
	isPath bool
	// readsReply is false if the program gets by with its variables.
	readsReply bool
	run        run
}

// Compile compiles a program that may use these variables, such as "$page".
func Compile(text string, variables ...string) (*Program, error) {
	return compile(text, false, variables)
}

// CompileFlat compiles a program whose caller takes an array and its elements
// alike. Where the program ends by building an array, it may yield the elements instead.
func CompileFlat(text string) (*Program, error) { return compile(text, true, nil) }

func compile(text string, flat bool, variables []string) (*Program, error) {
	query, err := gojq.Parse(text)
	if err != nil {
		return nil, err
	}
	p := new(Program)
	p.path, p.isPath = pathOf(query, nil)
	var rewriter rewriter
	query = rewriter.query(query, nil)
	p.readsReply = len(rewriter.reads) > 0
	if flat {
		uncollect(query)
	}
	watcher(rewriter).query(query, true)
	functions := []gojq.CompilerOption{gojq.WithFunction(seeName, 2, 2, func(list any, flags []any) any {
		p.run.seeDecoded(list, flags[0] == true, flags[1] == true)
		return list
	})}
	for i := range rewriter.reads {
		read := func(any, []any) gojq.Iter { return p.run.read(&rewriter.reads[i]) }
		functions = append(functions, gojq.WithIterFunction(readName(i), 0, 0, read))
	}
	p.code, err = gojq.Compile(query, append(functions, gojq.WithVariables(variables))...)
	return p, err
}

// Names returns the names by which the program descends, if it does no more
// than that and perhaps goes through what it finds: ".links.next", ".data[]?", ".".
func (p *Program) Names() (names []string, ok bool) {
	for _, step := range p.path {
		switch step.kind {
		case byName:
			names = append(names, step.name)
		case byPosition:
			return nil, false
		}
	}
	return names, p.isPath
}

// ReadsReply reports whether the program may read any of the reply.
func (p *Program) ReadsReply() bool { return p.readsReply }

// Iterates reports whether the program is a path that ends in [].
func (p *Program) Iterates() bool { return p.isPath && p.path.iterates() }

// Error is an error that a program raised.
type Error struct{ error }

func (e Error) Unwrap() error { return e.error }

// Run calls each with every output. It stops at the first error, which is an Error unless each returned it.
// It calls notice, unless nil, wherever the program goes through something other than an array.
// The values are those of the variables that it was compiled with.
func (p *Program) Run(ctx context.Context, reply rawjson.Value, each func(output any) error, notice func(NonArray), values ...any) (Lists, error) {
	p.run = run{reply: reply, notice: notice, called: map[*read]bool{}, kept: map[*read][]any{}}
	defer func() { p.run = run{} }()
	for outputs := p.code.RunWithContext(ctx, nil, values...); ; {
		output, ok := outputs.Next()
		if !ok {
			return p.run.lists, nil
		}
		if err, failed := output.(error); failed {
			return Lists{}, Error{err}
		}
		if err := each(output); err != nil {
			return Lists{}, err
		}
	}
}
