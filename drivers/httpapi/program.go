package httpapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/httpapi/jq"
	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

var (
	// firstList finds the list that a program starts by going through.
	firstList = regexp.MustCompile(`^[\s(]*(\.(?:[\w.]|"[^"]*"|\[[^\]]+\])*)\[\]`)
	// firstMember finds the member that a program starts by reading.
	firstMember = regexp.MustCompile(`^(?:if\s|[\s(])*\.(\w+)`)
	// oneHeader matches a program that only reads a header.
	oneHeader = regexp.MustCompile(`^\$headers(\.\w+|\."[^"]*"|\.?\["[^"]*"\])$`)
	// errorCall finds where a program raises an error of its own.
	errorCall = regexp.MustCompile(`\berror\(`)
)

// program is a jq program from a dataset's definition.
type program struct {
	*jq.Program
	key, text string
	// private keeps what the program raises out of errors, since that may be a skipped or masked value.
	private bool
}

// compilePaging compiles a program that is asked about a page.
func compilePaging(text string) (*jq.Program, error) { return jq.Compile(text, "$headers", "$page") }

// compile returns nil for no text.
func compile(key, text string, compiler func(string) (*jq.Program, error)) (*program, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, nil
	}
	compiled, err := compiler(text)
	if err != nil {
		return nil, Misuse(key, "is not a jq program: %w", err)
	}
	return &program{Program: compiled, key: key, text: text}, nil
}

// isPlainPath reports whether the program only descends by name, as ".data[]" and ".links.next" do.
func (p *program) isPlainPath() bool {
	_, plain := p.Names()
	return plain
}

// yieldsTheList reports whether the program passes on a reply's array as it is, as "." and ".[]" do.
func (p *program) yieldsTheList() bool {
	names, plain := p.Names()
	return plain && len(names) == 0
}

// onlyLooksUp reports whether the program yields one member or header, with no judgement of its own.
func (p *program) onlyLooksUp() bool { return p.isPlainPath() || oneHeader.MatchString(p.text) }

// startsByReading reports whether the program first reads that member of a reply, which is then the program's to judge.
func (p *program) startsByReading(name string) bool {
	if p == nil {
		return false
	}
	match := firstMember.FindStringSubmatch(p.text)
	return match != nil && match[1] == name
}

// raisesErrors reports whether the program has its own way to tell an error from a reply with no records.
func (p *program) raisesErrors() bool { return p != nil && errorCall.MatchString(p.text) }

// counter returns a program that counts the API's own records, before this one works on them.
func (p *program) counter() (*program, error) {
	match := firstList.FindStringSubmatch(p.text)
	if match == nil {
		return nil, Misuse(p.key, `paging by page or offset counts the API's own records, so the program must start with their list, as in ".data[] | select(.paid)"`)
	}
	list := cmp.Or(strings.TrimSuffix(match[1], "."), ".")
	return compile(p.key, list+" // [] | length", compilePaging)
}

func (p *program) run(ctx context.Context, reply rawjson.Value, each func(any) error, notice func(jq.NonArray), values ...any) (jq.Lists, error) {
	lists, err := p.Run(ctx, reply, each, notice, values...)
	if err := reply.Err(); err != nil {
		return lists, err
	}
	if _, raised := errors.AsType[jq.Error](err); raised {
		if _, aboutForm := errors.AsType[jq.NotListError](err); p.private && !aboutForm {
			err = errors.New("fails with " + drivers.NotShown)
		}
		return lists, &programError{p, err}
	}
	return lists, err
}

// ask returns the one value that a paging program yields, or nil if it yields none.
func (p *program) ask(ctx context.Context, page *page) (answer any, err error) {
	answers := 0
	_, err = p.run(ctx, page.body, func(output any) error {
		answers++
		if answers > 1 {
			return &programError{p, errors.New("yields more than one value")}
		}
		answer = output
		return nil
	}, nil, p.headers(page.reply.Header), page.number)
	return answer, err
}

// headers is the value of $headers. A header's name has no letter case, so each
// is there in lower case, and also as the program spells it.
func (p *program) headers(header http.Header) map[string]any {
	if !strings.Contains(p.text, "$headers") {
		return nil
	}
	names := fieldWord.FindAllString(p.text, -1)
	for name := range header {
		names = append(names, strings.ToLower(name))
	}
	headers := map[string]any{}
	for _, name := range names {
		name = strings.Trim(name, `"`)
		if values := header.Values(name); values != nil {
			headers[name] = strings.Join(values, ", ")
		}
	}
	return headers
}

// programError is a jq program's failure on a reply.
type programError struct {
	program *program
	cause   error
}

// previewed is how jq shows a value: cut short, so that a secret in it would no longer be recognised.
var previewed = regexp.MustCompile(`(?s)\b(string|object|array) \(.*\)`)

func (e *programError) Error() string {
	return fmt.Sprintf("%s = %q: %s", e.program.key, e.program.text, previewed.ReplaceAllString(e.cause.Error(), "$1"))
}

func (e *programError) Unwrap() error { return e.cause }
