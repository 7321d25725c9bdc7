package watch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	// leastWords keeps a term in quotes from being taken for a quotation.
	leastWords   = 4
	maxCitations = 1000
)

// citation is a file, a quotation, or a quotation from a file.
type citation struct {
	path, quote string
	line        int
}

// Unfounded says what an output cites that is not there. read gives a file of the workspace.
// A quotation that names no file must be in the input, or in a file that is cited.
func Unfounded(text, input string, read func(path string) (string, error)) (problem string) {
	var cited []citation
	var value any
	if json.Unmarshal([]byte(text), &value) == nil {
		cited = citedInJSON(value)
	} else {
		cited = citedInText(text)
	}
	if len(cited) == 0 || len(cited) > maxCitations {
		return fmt.Sprintf("it cites %d files and quotations, and must cite from 1 to %d", len(cited), maxCitations)
	}
	sources, lines := map[string]string{"": fold(input)}, map[string]int{}
	for _, c := range cited {
		if _, known := sources[c.path]; !known {
			content, err := read(c.path)
			if err != nil {
				return fmt.Sprintf("it cites %q, which %v", plain.Clip(c.path, 200), err)
			}
			sources[c.path], lines[c.path] = fold(content), strings.Count(strings.TrimSuffix(content, "\n"), "\n")+1
		}
		if c.line > lines[c.path] {
			return fmt.Sprintf("it cites line %d of %q, which has %d", c.line, c.path, lines[c.path])
		}
	}
	for _, c := range cited {
		among, where := slices.Collect(maps.Values(sources)), "neither in the input nor in a file that it cites"
		if c.path != "" {
			among, where = []string{sources[c.path]}, "not in "+strconv.Quote(c.path)
		}
		if c.quote != "" && !slices.ContainsFunc(among, func(source string) bool { return quotes(source, c.quote) }) {
			return fmt.Sprintf("it quotes %q, which is %s", plain.Clip(c.quote, 200), where)
		}
	}
	return ""
}

// fold makes texts equal that differ only in case, spacing and the shape of their quotation marks.
func fold(text string) string {
	return strings.Join(strings.Fields(strings.ToLower(strings.NewReplacer("’", "'", "‘", "'", "“", `"`, "”", `"`, "…", "...").Replace(text))), " ")
}

// quotes lets a quotation leave words out where it says so.
func quotes(source, quote string) bool {
	for piece := range strings.SplitSeq(fold(quote), "...") {
		var found bool
		if _, source, found = strings.Cut(source, strings.Trim(piece, " .,;[]")); !found {
			return false
		}
	}
	return true
}

func citedInJSON(value any) (cited []citation) {
	switch value := value.(type) {
	case string:
		return citedInText(value)
	case []any:
		for _, element := range value {
			cited = append(cited, citedInJSON(element)...)
		}
	case map[string]any:
		var own citation
		for _, name := range slices.Sorted(maps.Keys(value)) {
			text, isText := value[name].(string)
			number, isNumber := value[name].(float64)
			switch lower := strings.ToLower(name); {
			case isText && (lower == "file" || lower == "path"):
				own.path = text
			case isText && lower == "quote":
				own.quote = text
			case isNumber && lower == "line":
				own.line = int(min(number, 1e9))
			default:
				cited = append(cited, citedInJSON(value[name])...)
			}
		}
		if own.path == "" {
			own.line = 0
		}
		if own != (citation{}) {
			cited = append(cited, own)
		}
	}
	return cited
}

// citedInText takes a word for a file if it ends like one, and has a folder, a line number, or a bracket or backtick before it.
func citedInText(text string) (cited []citation) {
	const endings = " c cc cfg conf cpp cs css csv go h html ini java js json jsonl jsx kt log md php py rb rs rst sh sql swift toml ts tsv tsx txt xml yaml yml "
	text = regexp.MustCompile(`\w+://\S+`).ReplaceAllString(text, " ")
	for _, m := range regexp.MustCompile("([`(\\[]?)([\\pL\\d_./-]*[\\pL\\d_]\\.([A-Za-z]\\w*))(?::(\\d{1,9})(?:-(\\d{1,9}))?)?").FindAllStringSubmatch(text, maxCitations+1) {
		line, _ := strconv.Atoi(cmp.Or(m[5], m[4]))
		if strings.Contains(endings, " "+strings.ToLower(m[3])+" ") && (line > 0 || m[1] != "" || strings.Contains(m[2], "/")) {
			cited = append(cited, citation{path: m[2], line: line})
		}
	}
	for _, m := range regexp.MustCompile(`(?m)"([^"\n]*)"|“([^”]*)”|^[ \t]*>[ \t]*([^"“\n]+)$`).FindAllStringSubmatch(text, maxCitations+1) {
		if quote := m[1] + m[2] + m[3]; len(strings.Fields(quote)) >= leastWords {
			cited = append(cited, citation{quote: quote})
		}
	}
	return cited
}
