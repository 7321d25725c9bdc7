package console

import (
	"fmt"
	"testing"
)

func TestTasksStandPastTheirSourcesAndOffEachOthersLines(t *testing.T) {
	var got []string
	for _, n := range arrange([]node{
		{id: "alone", after: []string{"not shown"}}, {id: "c", after: []string{"b"}}, {id: "b", parent: "a"}, {id: "a"},
		{id: "d", parent: "a", after: []string{"b"}}, {id: "e", parent: "a"}, {id: "x", after: []string{"y"}}, {id: "y", parent: "x"},
	}) {
		got = append(got, fmt.Sprint(n.id, ":", n.column, ",", n.line))
	}
	if want := "[a:0,0 b:1,0 c:2,0 d:2,1 e:1,2 y:1,3 x:2,3]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}
