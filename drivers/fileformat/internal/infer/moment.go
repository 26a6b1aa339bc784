package infer

import (
	"bytes"
	"time"

	"github.com/rowmill/rowmill/drivers/pgcopy"
)

const (
	microsPerSecond = 1_000_000
	microsPerMinute = 60 * microsPerSecond
	microsPerDay    = 24 * 60 * microsPerMinute
)

// order is a set of the orders in which a date's day and month can be read.
type order uint8

const (
	dayFirst order = 1 << iota
	monthFirst

	eitherOrder = dayFirst | monthFirst
)

// moment is a date, perhaps with a time of day and a zone.
type moment struct {
	// micros is the time of day, less the zone's offset.
	micros int64
	// dayFirst and monthFirst are the date as Postgres counts days, in each order. They are equal if the spelling leaves no doubt.
	dayFirst, monthFirst int32
	// orders are those in which the text is a date. There is none if it is not one.
	orders order
	// shortYear says that the year has two digits, so that the century is unknown.
	shortYear         bool
	hasClock, hasZone bool
}

func (m *moment) days(o order) int32 {
	if o == monthFirst {
		return m.monthFirst
	}
	return m.dayFirst
}

// setDate sets a date whose spelling leaves no doubt.
func (m *moment) setDate(year, month, day int) bool {
	days, ok := pgcopy.Days(year, month, day)
	m.dayFirst, m.monthFirst, m.orders = days, days, eitherOrder
	return ok
}

// scanner reads a text from left to right.
type scanner struct {
	text []byte
	at   int
}

func (s *scanner) done() bool { return s.at == len(s.text) }

// peek returns the next byte, or zero at the end.
func (s *scanner) peek() byte {
	if s.at < len(s.text) {
		return s.text[s.at]
	}
	return 0
}

// skip passes the next byte if it is c.
func (s *scanner) skip(c byte) bool {
	if s.at < len(s.text) && s.text[s.at] == c {
		s.at++
		return true
	}
	return false
}

// number reads up to so many digits.
func (s *scanner) number(most int) (n, digits int) {
	for digits < most && s.peek()-'0' <= 9 {
		n = n*10 + int(s.text[s.at]-'0')
		s.at++
		digits++
	}
	return n, digits
}

// word reads letters.
func (s *scanner) word() []byte {
	start := s.at
	for s.peek()|0x20-'a' < 26 {
		s.at++
	}
	return s.text[start:s.at]
}

// month reads an English name, whole or cut to three letters. It returns 0 for anything else.
func (s *scanner) month() int {
	word := s.word()
	for month := time.January; month <= time.December; month++ {
		name := month.String()
		if (len(word) == 3 || len(word) == len(name)) && bytes.EqualFold(word, []byte(name[:len(word)])) {
			return int(month)
		}
	}
	return 0
}

// read reads a date in any of the usual spellings, and the time that may follow it.
func (m *moment) read(text []byte) bool {
	*m = moment{}
	if len(text) >= len(time.DateOnly) && text[4] == '-' && text[7] == '-' {
		century, year, month, day := twoDigits(text), twoDigits(text[2:]), twoDigits(text[5:]), twoDigits(text[8:])
		if century|year|month|day >= 0 {
			return m.setDate(century*100+year, month, day) && m.readTime(text[len(time.DateOnly):])
		}
	}
	s := scanner{text: text}
	return m.readDate(&s) && m.readTime(text[s.at:])
}

// twoDigits returns the number at the start of a text, or -1.
func twoDigits(text []byte) int {
	tens, ones := text[0]-'0', text[1]-'0'
	if tens > 9 || ones > 9 {
		return -1
	}
	return int(tens*10 + ones)
}

func (m *moment) readDate(s *scanner) bool {
	first, firstDigits := s.number(4)
	if firstDigits == 0 {
		return m.readMonthNameFirst(s)
	}
	separator := s.peek()
	if separator != '-' && separator != '/' && separator != '.' && separator != ' ' || firstDigits == 3 {
		return false
	}
	s.at++
	second, secondDigits := s.number(2)
	isNamed := secondDigits == 0
	if isNamed {
		second = s.month()
	}
	if separator == ' ' && !isNamed || !s.skip(separator) {
		return false
	}
	third, thirdDigits := s.number(4)
	// With points and short numbers, as in 2024.1.3 or 1.2.24, the text is more likely a version.
	likeVersion := separator == '.' && (firstDigits == 1 || secondDigits == 1 || thirdDigits == 1)
	switch {
	case firstDigits == 4:
		return thirdDigits <= 2 && !likeVersion && m.setDate(first, second, third)
	case thirdDigits == 2 && !likeVersion:
		m.shortYear, third = true, third+2000
	case thirdDigits != 4:
		return false
	}
	if isNamed {
		return m.setDate(third, second, first)
	}
	if days, ok := pgcopy.Days(third, second, first); ok {
		m.dayFirst, m.orders = days, dayFirst
	}
	if days, ok := pgcopy.Days(third, first, second); ok {
		m.monthFirst, m.orders = days, m.orders|monthFirst
	}
	return m.orders != 0
}

// readMonthNameFirst reads a date such as "March 4, 2024".
func (m *moment) readMonthNameFirst(s *scanner) bool {
	month := s.month()
	if !s.skip(' ') {
		return false
	}
	day, _ := s.number(2)
	s.skip(',')
	if !s.skip(' ') {
		return false
	}
	year, digits := s.number(4)
	return digits == 4 && m.setDate(year, month, day)
}

// readTime reads all that follows a date.
func (m *moment) readTime(text []byte) bool {
	if len(text) == 0 {
		return true
	}
	s := scanner{text: text}
	s.skip(',')
	if !s.skip(' ') && !s.skip('T') {
		return false
	}
	if m.micros, m.hasClock = s.clock(); !m.hasClock || s.done() {
		return m.hasClock
	}
	s.skip(' ')
	offset, ok := s.zone()
	m.micros, m.hasZone = m.micros-offset, true
	return ok && s.done()
}

// clock reads a time of day such as "15:04", "15:04:05.123" or "3:04 PM". It refuses one that is finer than a microsecond.
func (s *scanner) clock() (micros int64, ok bool) {
	hour, digits := s.number(2)
	minute := s.sexagesimal()
	if digits == 0 || minute < 0 {
		return 0, false
	}
	if s.peek() == ':' {
		second := s.sexagesimal()
		if second < 0 {
			return 0, false
		}
		micros = int64(second) * microsPerSecond
		if s.skip('.') || s.skip(',') {
			fraction, digits := s.number(6)
			micros += int64(fraction) * [...]int64{0, 1e5, 1e4, 1e3, 100, 10, 1}[digits]
			for s.peek() == '0' {
				s.at++
			}
		}
	}
	if !s.done() {
		hour = s.halfOfDay(hour)
	}
	return micros + int64(hour*60+minute)*microsPerMinute, hour < 24
}

// sexagesimal reads a colon and a number from 00 to 59. It returns -1 for anything else.
func (s *scanner) sexagesimal() int {
	rest := s.text[s.at:]
	if len(rest) < 3 || rest[0] != ':' || rest[1] > '5' {
		return -1
	}
	s.at += 3
	return twoDigits(rest[1:])
}

// halfOfDay reads AM or PM if it comes next, and returns the hour from 0 to 23.
func (s *scanner) halfOfDay(hour int) int {
	start := s.at
	s.skip(' ')
	switch word := s.word(); {
	case hour > 12:
	case bytes.EqualFold(word, []byte("am")):
		return hour % 12
	case bytes.EqualFold(word, []byte("pm")):
		return hour%12 + 12
	}
	s.at = start
	return hour
}

// zone reads "Z", "UTC", "GMT" or an offset such as "+02", "+0200" or "+02:00".
func (s *scanner) zone() (offset int64, ok bool) {
	sign := int64(1)
	if s.skip('-') {
		sign = -1
	} else if !s.skip('+') {
		word := s.word()
		return 0, string(word) == "Z" || string(word) == "UTC" || string(word) == "GMT"
	}
	hours, hourDigits := s.number(2)
	s.skip(':')
	minutes, minuteDigits := s.number(2)
	return sign * int64(hours*60+minutes) * microsPerMinute, hourDigits == 2 && hours < 16 && minuteDigits != 1 && minutes < 60
}

// timeOfDay reads a time that has seconds, or AM or PM. A text such as "16:10" may be a ratio or a score.
func timeOfDay(text []byte) (micros int64, ok bool) {
	s := scanner{text: text}
	micros, ok = s.clock()
	return micros, ok && s.done() && len(text) > len("15:04")
}
