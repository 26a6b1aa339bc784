package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/rowmill/rowmill/drivers/mysql/binlog"
)

// charset asks the server for each character of a character set. The caller holds the mutex.
func (o *openLog) charset(ctx context.Context, name string) (binlog.Charset, error) {
	if known, ok := o.charsets[name]; ok {
		return known, nil
	}
	found, err := o.conn.texts(ctx, "select maxlen from information_schema.character_sets where character_set_name = "+literal(name))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("the server does not know %s", name)
	}
	// Each byte of a character lies in a range: these are for characters of one, two, three and four bytes.
	shapes := [][][2]int{{{0, 0xff}}, {{0x80, 0xff}, {0x40, 0xff}}, {{0x8f, 0x8f}, {0xa1, 0xfe}, {0xa1, 0xfe}}, {{0x81, 0x84}, {0x30, 0x39}, {0x81, 0xfe}, {0x30, 0x39}}}
	charset := binlog.Charset{}
	for _, shape := range shapes[:min(int(found[0][0][0]-'0'), len(shapes))] {
		rows, err := o.conn.texts(ctx, charactersSQL(name, shape))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			charset[row[0]] = row[1]
		}
	}
	o.charsets[name] = charset
	return charset, nil
}

// charactersSQL selects the bytes and the UTF-8 of each character whose bytes lie in these ranges.
func charactersSQL(charset string, ranges [][2]int) string {
	var lists, places []string
	for i, r := range ranges {
		list := fmt.Sprintf("select %d n", r[0])
		for n := r[0] + 1; n <= r[1]; n++ {
			list += fmt.Sprintf(" union all select %d", n)
		}
		lists, places = append(lists, fmt.Sprintf("(%s) b%d", list, i)), append(places, fmt.Sprintf("b%d.n", i))
	}
	bytes := "char(" + strings.Join(places, ", ")
	character := bytes + " using " + quote(charset) + ")"
	return fmt.Sprintf("select %s), convert(%s using utf8mb4) from %s where char_length(%[2]s) = 1 and length(%[2]s) = %[4]d",
		bytes, character, strings.Join(lists, ", "), len(ranges))
}
