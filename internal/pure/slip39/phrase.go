package slip39

import (
	"strconv"
	"strings"
)

// named is "share 2" or "shares 1, 2 and 4". There must be a position.
func named(positions []int) string {
	numbers := make([]string, len(positions))
	for i, p := range positions {
		numbers[i] = strconv.Itoa(p)
	}
	last := len(numbers) - 1
	if last == 0 {
		return "share " + numbers[0]
	}
	return "shares " + strings.Join(numbers[:last], ", ") + " and " + numbers[last]
}
