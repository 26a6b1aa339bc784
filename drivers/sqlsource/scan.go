package sqlsource

// Scan measures the word, quoted text, comment or symbol with which some SQL starts. The size is negative if it is opened and never closed.
func (s Syntax) Scan(sql string) (size int, isComment bool) {
	kind, size := s.scan(sql)
	return size, kind == comment
}
