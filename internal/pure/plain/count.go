package plain

import "fmt"

// Count is a number with the words that agree with it: Count(n, "rule"), or, where
// an "s" at the end will not do, Count(n, "rule is", "rules are").
func Count[N ~int | ~int64](n N, one string, several ...string) string {
	switch {
	case n == 1:
		return "1 " + one
	case len(several) > 0:
		return fmt.Sprintf("%d %s", n, several[0])
	}
	return fmt.Sprintf("%d %ss", n, one)
}
