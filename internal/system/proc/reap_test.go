package proc

import (
	"os/exec"
	"testing"
	"time"
)

func TestReapingLeavesTheExitCodeOfAChildThatIsWaitedFor(t *testing.T) {
	codeAfterReaping := func(start func(*exec.Cmd) error) int {
		cmd := exec.Command("sh", "-c", "exit 7")
		if err := start(cmd); err != nil {
			t.Fatal(err)
		}
		for Check(mustFind(t, cmd.Process.Pid).Process) == Alive {
			time.Sleep(time.Millisecond)
		}
		ReapOrphans()
		_ = Wait(cmd)
		return ExitOf(cmd).Code
	}
	if code := codeAfterReaping(func(cmd *exec.Cmd) error { _, err := Start(cmd); return err }); code != 7 {
		t.Errorf("its exit code is %d", code)
	}
	if codeAfterReaping((*exec.Cmd).Start) == 7 {
		t.Error("one that is taken for an orphan keeps its code too, so this shows nothing")
	}
}

func mustFind(t *testing.T, pid int) Entry {
	e, err := Find(pid)
	if err != nil {
		t.Fatal(err)
	}
	return e
}
