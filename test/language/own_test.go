package language_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestPythonsOwnWays(t *testing.T) {
	t.Parallel()
	interpreter, w := python(t), rig.New(t).With(site())
	w.Write("own.py", read(t, "own.py"))
	w.Start(interpreter, "-m", "unittest", "own").Wait().Want(0, "Ran 5 tests")

	w.Start(interpreter, "-c", "import own; own.leave_a_child()").Wait().Want(137)
	w.Await("only the child to be left", func() bool { return len(privateServers(w)) == 0 && len(w.Processes()) == 1 })
}

func TestTypeScriptsOwnWays(t *testing.T) {
	t.Parallel()
	prefix, w := typescript(t), rig.New(t)
	if err := os.Symlink(filepath.Join(built, "node_modules"), w.Path("node_modules")); err != nil {
		t.Fatal(err)
	}
	w.Write("own.mjs", read(t, "own.js"))
	w.Start("node", "--test-reporter=tap", "own.mjs").Wait().Want(0, "# pass 3")

	// The package's declarations carry a function's types, and need no others.
	w.Write("use.mts", `import { Absent, action } from "backstay";
const pay = action({ key: ({ whom }) => whom, probe: () => { throw new Absent(); } }, async ({ whom }: { whom: string }) => whom.length);
export const paid: number = await pay({ whom: "ada" });
// @ts-expect-error
await pay({ whom: 1 });
// @ts-expect-error
action({ key: "k", probe: () => "text" }, () => 1);`)
	w.Start(filepath.Join(prefix, "node_modules", ".bin", "tsc"), "--strict", "--noEmit", "--module", "nodenext", "use.mts").Wait().Want(0)
}
