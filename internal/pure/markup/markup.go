// Package markup writes HTML in which other people's text stays text. It stands in for
// html/template, whose size and start-up time every hook call would pay for.
package markup

import (
	"fmt"
	"html"
)

// HTML is markup that backstay wrote.
type HTML string

// Fill puts values in place of each %s. All but HTML is escaped, which makes it
// safe in an element or a quoted attribute, and nowhere else.
func Fill(format HTML, values ...any) HTML {
	safe := make([]any, len(values))
	for i, value := range values {
		if safe[i] = value; !isHTML(value) {
			safe[i] = html.EscapeString(fmt.Sprint(value))
		}
	}
	return HTML(fmt.Sprintf(string(format), safe...))
}

func isHTML(value any) bool {
	_, is := value.(HTML)
	return is
}
