package drivers

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// Variables is a set of template variables.
type Variables uint8

// The variables of a template, param aside.
const (
	FirstRun Variables = 1 << iota
	CursorValue
	WindowStart
	WindowEnd
	PageCursor
	PageLimit
	PageOffset
	ParentValue
)

var variableNames = map[string]Variables{
	"first_run": FirstRun, "cursor_value": CursorValue, "window_start": WindowStart, "window_end": WindowEnd,
	"page_cursor": PageCursor, "page_limit": PageLimit, "page_offset": PageOffset, "parent": ParentValue,
}

// Has reports whether the set has any of these.
func (v Variables) Has(these Variables) bool { return v&these != 0 }

// Template is a query or a part of a request: a text/template in which whatever
// yields a value becomes a bound parameter. It is safe for concurrent use.
type Template struct {
	text   string
	parsed *template.Template
	uses   Variables
	// params and parents are the names that it gives to those functions.
	params, parents []string
	// callsTemplate says that it has a {{template}}, by which it could call itself.
	callsTemplate bool
	// parentCalls counts the uses of parent, with a name in quotes or without.
	parentCalls int
}

// Bindings are the values that a Template is rendered with.
type Bindings struct {
	Vars
	Params                            map[string]Param
	PageCursor, PageLimit, PageOffset Value
	// Parent has the values of {{parent "NAME"}}, by name. A placeholder stands in for one that it lacks.
	Parent map[string]Value
}

// ParseTemplate reads a template.
func ParseTemplate(text string) (*Template, error) {
	if strings.Count(text, "{{") > maxActions {
		return nil, overLimit("has more than the limit of %d actions; use {{range}} over a list in params", maxActions)
	}
	parsed, err := template.New("query").Funcs(Bindings{}.functions()).Parse(text)
	if err != nil {
		return nil, err
	}
	t := &Template{text: text, parsed: parsed}
	if parsed.Tree != nil {
		t.prepare(parsed.Root)
	}
	if len(parsed.Templates()) > 1 || t.callsTemplate {
		return nil, errors.New("template: define, block and template are not supported")
	}
	if t.parentCalls != len(t.parents) {
		return nil, errors.New(`parent takes the name of a column in quotes, as in {{parent "id"}}`)
	}
	return t, nil
}

// String is the template as it was written.
func (t *Template) String() string { return t.text }

// MarshalText is String, so that a definition can be hashed and stored.
func (t *Template) MarshalText() ([]byte, error) { return []byte(t.text), nil }

// Uses lists the variables that appear in the template, in any branch.
func (t *Template) Uses() Variables { return t.uses }

// Params lists the names that the template gives to param.
func (t *Template) Params() []string { return t.params }

// Parents lists the names that the template gives to parent.
func (t *Template) Parents() []string { return t.parents }

// Render runs the template. In place of each value it writes what bind returns
// for it: a placeholder, or the value escaped for its place.
func (t *Template) Render(with Bindings, bind func(Value) (string, error)) (string, error) {
	clone, err := t.parsed.Clone()
	if err != nil {
		return "", err
	}
	spent := &budget{steps: maxSteps, bytes: len(t.text) + maxGrowth}
	bindAny := func(v any) (string, error) {
		value, err := fromTemplate(v)
		if err != nil {
			return "", err
		}
		if err := spent.spendBytes(len(value.Text)); err != nil {
			return "", err
		}
		return bind(value)
	}
	err = clone.Funcs(with.functions()).Funcs(spent.functions()).Funcs(template.FuncMap{bindFunction: bindAny}).Execute(spent, nil)
	if limit, ok := errors.AsType[templateLimitError](err); ok {
		// The place that text/template names may be a call that prepare added.
		return "", limit
	}
	return spent.out.String(), err
}

// bindFunction ends the pipeline of every action that prints.
const bindFunction = "bind"

func call(function string, args ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Args: append([]parse.Node{parse.NewIdentifier(function)}, args...)}
}

// prepare notes what the template uses, pipes every action that prints into bind,
// and makes each pass of a loop count its steps. It returns the number of nodes.
func (t *Template) prepare(node parse.Node) (size int) {
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			for _, child := range node.Nodes {
				size += t.prepare(child)
			}
		}
	case *parse.ActionNode:
		size = t.prepare(node.Pipe)
		if len(node.Pipe.Decl) == 0 {
			node.Pipe.Cmds = append(node.Pipe.Cmds, call(bindFunction))
		}
	case *parse.IfNode:
		size = t.prepare(&node.BranchNode)
	case *parse.RangeNode:
		size = t.prepare(&node.BranchNode)
		steps := &parse.NumberNode{NodeType: parse.NodeNumber, IsUint: true, Uint64: uint64(size), Text: strconv.Itoa(size)}
		pipe := &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{call(stepFunction, steps)}}
		node.List.Nodes = append([]parse.Node{&parse.ActionNode{NodeType: parse.NodeAction, Pipe: pipe}}, node.List.Nodes...)
	case *parse.WithNode:
		size = t.prepare(&node.BranchNode)
	case *parse.BranchNode:
		size = t.prepare(node.Pipe) + t.prepare(node.List) + t.prepare(node.ElseList)
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			if name, ok := command.Args[len(command.Args)-1].(*parse.StringNode); ok {
				switch command.Args[0].String() {
				case "param":
					t.params = append(t.params, name.Text)
				case "parent":
					t.parents = append(t.parents, name.Text)
				}
			}
			for _, arg := range command.Args {
				size += t.prepare(arg)
			}
		}
	case *parse.ChainNode:
		size = t.prepare(node.Node)
	case *parse.TemplateNode:
		t.callsTemplate = true
	case *parse.IdentifierNode:
		t.uses |= variableNames[node.Ident]
		if node.Ident == "parent" {
			t.parentCalls++
		}
	}
	return size + 1
}

func (b Bindings) functions() template.FuncMap {
	variable := func(v Value) func() any { return func() any { return toTemplate(v) } }
	// A loop may ask for a long list on every pass.
	lists := map[string][]any{}
	return template.FuncMap{
		"first_run":    func() bool { return b.FirstRun },
		"cursor_value": variable(b.Cursor),
		"window_start": variable(b.WindowStart),
		"window_end":   variable(b.WindowEnd),
		"page_cursor":  variable(b.PageCursor),
		"page_limit":   variable(b.PageLimit),
		"page_offset":  variable(b.PageOffset),
		"param":        func(name string) (any, error) { return b.param(name, lists) },
		"parent":       b.parent,
	}
}

// parent returns a value that a template can print but not compare, since its type is not known when the template is checked.
func (b Bindings) parent(name string) Value {
	if value, ok := b.Parent[name]; ok {
		return value
	}
	return TextValue("PARENT_" + name)
}

func (b Bindings) param(name string, lists map[string][]any) (any, error) {
	param, ok := b.Params[name]
	if !ok {
		return nil, fmt.Errorf("params has no %q", name)
	}
	if param.List == nil {
		return toTemplate(param.Value), nil
	}
	if lists[name] == nil {
		list := make([]any, len(param.List))
		for i, value := range param.List {
			list[i] = toTemplate(value)
		}
		lists[name] = list
	}
	return lists[name], nil
}

// String lets printf and its kin see a value as its text.
func (v Value) String() string { return v.Text }

// toTemplate gives the plain types to the template as Go values, so that if and eq work on them.
func toTemplate(v Value) any {
	if v.IsZero() || v.Type == pgcopy.Text || v.Type == pgcopy.Int8 || v.Type == pgcopy.Bool {
		if arg, err := v.Arg(); err == nil {
			return arg
		}
	}
	return v
}

func fromTemplate(v any) (Value, error) {
	switch v := v.(type) {
	case nil:
		return Value{}, nil
	case Value:
		return v, nil
	case string:
		return TextValue(v), nil
	case int:
		return IntValue(int64(v)), nil
	case int64:
		return IntValue(v), nil
	case float64:
		return Value{pgcopy.Numeric, strconv.FormatFloat(v, 'f', -1, 64)}, nil
	case bool:
		return Value{pgcopy.Bool, strconv.FormatBool(v)}, nil
	default:
		return Value{}, errors.New("a list is not one value; use {{range}} to bind each of its items")
	}
}
