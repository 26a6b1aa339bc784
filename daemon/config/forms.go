package config

import (
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rowmill/rowmill/daemon/schedule"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// typed returns a single TOML value as a drivers.Value of the corresponding Postgres type.
func (n *node) typed() drivers.Value {
	switch value := n.value.(type) {
	case string:
		return drivers.TextValue(value)
	case int64:
		return drivers.IntValue(value)
	case bool:
		return drivers.Value{Type: pgcopy.Bool, Text: strconv.FormatBool(value)}
	case float64:
		digits := strings.TrimPrefix(strings.ReplaceAll(n.digits, "_", ""), "+")
		if digits == "" || strings.ContainsAny(digits, "eE") {
			digits = strconv.FormatFloat(value, 'f', -1, 64)
		}
		return drivers.Value{Type: pgcopy.Numeric, Text: digits}
	case time.Time:
		// The TOML library marks a value that has no UTC offset by giving its time zone one of these names.
		switch value.Location().String() {
		case "date-local":
			return drivers.Value{Type: pgcopy.Date, Text: value.Format(time.DateOnly)}
		case "time-local":
			return drivers.Value{Type: pgcopy.Time, Text: value.Format("15:04:05.999999999")}
		case "datetime-local":
			return drivers.Value{Type: pgcopy.Timestamp, Text: value.Format("2006-01-02 15:04:05.999999999")}
		}
		return drivers.TimeValue(pgcopy.Timestamptz, value)
	}
	return drivers.Value{}
}

// scalar is a string, number, boolean, date or time.
type scalar drivers.Value

func (s *scalar) decode(d decoder, n *node, key string) bool {
	switch value := n.value.(type) {
	case nil:
		return d.mismatch(n, key, "a single value")
	case string:
		ok := d.expand(n, key, nil)
		*s = scalar(drivers.TextValue(n.text))
		return ok
	case float64:
		if math.IsInf(value, 0) || math.IsNaN(value) {
			return d.failAt(n, "%s must be a finite number", key)
		}
	}
	*s = scalar(n.typed())
	return true
}

func (*scalar) schema() *schema { return &schema{Type: []string{"string", "number", "boolean"}} }

// param is a scalar or a list of them.
type param drivers.Param

func (p *param) decode(d decoder, n *node, key string) bool {
	if n.value != nil || n.fields != nil {
		return (*scalar)(&p.Value).decode(d, n, key)
	}
	p.List = make([]drivers.Value, len(n.items))
	ok := true
	for i, item := range n.items {
		ok = (*scalar)(&p.List[i]).decode(d, item, "each of "+key) && ok
	}
	return ok
}

func (*param) schema() *schema { return oneOrList(new(scalar).schema()) }

// columnList is a column's name, or a list of them.
type columnList []string

func (c *columnList) decode(d decoder, n *node, key string) bool {
	if n.value != nil {
		*c = columnList{""}
		return d.word(n, key, reflect.ValueOf(&(*c)[0]).Elem(), `min:"1"`)
	}
	return d.list(n, key, reflect.ValueOf(c).Elem(), `min:"1"`) && d.distinct(n, key)
}

func (*columnList) schema() *schema { return oneOrList(&schema{Type: []string{"string"}}) }

// distinct refuses a list of strings that has one twice.
func (d decoder) distinct(n *node, key string) bool {
	seen := make(map[string]bool, len(n.items))
	for _, item := range n.items {
		if seen[item.text] {
			return d.failAt(item, "%s has %q twice", key, item.text)
		}
		seen[item.text] = true
	}
	return true
}

// rate is a count, a slash and a duration, such as "100/10s". "10/s" means "10/1s".
type rate drivers.Rate

var (
	ratePattern = regexp.MustCompile(`^ *(\d{1,9}) */ *([\d.]*) *(\S+) *$`)
	rateUnits   = map[string]string{"sec": "s", "second": "s", "min": "m", "minute": "m", "hour": "h", "day": "d"}
)

func (r *rate) decode(d decoder, n *node, key string) bool {
	const want = `a rate such as "10/s", "600/m" or "100/10s"`
	if !d.phrase(n, key, want) {
		return false
	}
	if match := ratePattern.FindStringSubmatch(strings.ToLower(n.text)); match != nil {
		length, unit := match[2], match[3]
		if length == "" {
			length = "1"
		}
		if short, ok := rateUnits[unit]; ok {
			unit = short
		}
		r.Count, _ = strconv.Atoi(match[1])
		r.Per, _ = schedule.ParseDuration(length + unit)
	}
	return r.Count > 0 && r.Per > 0 || d.failAt(n, "%s: %q is not %s", key, n.text, want)
}

func (*rate) schema() *schema { return &schema{Type: []string{"string"}} }

// share is a percentage, held as a fraction.
type share float64

func (s *share) decode(d decoder, n *node, key string) bool {
	const want = `a percentage from "0%" to "100%"`
	if !d.phrase(n, key, want) {
		return false
	}
	number, marked := strings.CutSuffix(n.text, "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	*s = share(percent / 100)
	return marked && err == nil && percent >= 0 && percent <= 100 || d.failAt(n, "%s: %q is not %s", key, n.text, want)
}

func (*share) schema() *schema { return &schema{Type: []string{"string"}} }
