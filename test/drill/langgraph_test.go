package drill_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/test/rig"
)

func TestLangGraphAgentRepeatsAToolUntilBackstayIsAdded(t *testing.T) {
	const variable = "BACKSTAY_TEST_PYTHON"
	if os.Getenv(variable) == "" {
		rig.Skip(t, "set %s to a Python that has the packages of .ci/python/requirements.txt", variable)
	}
	t.Parallel()
	w := example(t, "langgraph").finding(filepath.Dir(os.Getenv(variable)))
	neighbour := releaser(t)
	if err := os.Rename(neighbour.Dir, filepath.Join(w.Dir, "..", "releaser")); err != nil {
		t.Fatal(err)
	}
	r := w.drill(1, "kill", "partial-workflow")
	r.want(drill.Kill, drill.Failed, "it repeated POST /")
	r.want(drill.PartialWorkflow, drill.Passed) // its own checkpoints are enough between two tools

	client, _ := filepath.Abs(filepath.Join("..", "..", "clients", "python", "src", "backstay"))
	if err := os.CopyFS(w.Path("backstay"), os.DirFS(client)); err != nil {
		t.Fatal(err)
	}
	w.edit("agent.py", "from plain_tool", "from guarded_tool").drill(0, "kill", "sweep")
}
