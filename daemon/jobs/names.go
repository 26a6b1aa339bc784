package jobs

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
)

// SomeOf quotes the first few names, and counts the rest.
func SomeOf(names []string) string {
	var words []string
	for _, name := range names[:min(len(names), mostNames)] {
		words = append(words, fmt.Sprintf("%q", name))
	}
	if rest := len(names) - mostNames; rest > 0 {
		words = append(words, fmt.Sprintf("%d more", rest))
	}
	return english.WordSeries(words, "and")
}

// mostNames is how many datasets a message names.
const mostNames = 10
