package language_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

// example runs a test on an example as it is, where an effect is made once, and without its decorator, where it is made twice.
func example(t *testing.T, name string, test func(w *rig.World, python string, effects int)) {
	t.Parallel()
	for variant, effects := range map[string]int{"guarded": 1, "control": 2} {
		t.Run(variant, func(t *testing.T) {
			t.Parallel()
			interpreter, w, examples := python(t), rig.New(t), filepath.Join("..", "..", "examples")
			paths, _ := filepath.Glob(filepath.Join(examples, name, "*.py"))
			for _, path := range paths {
				text := strings.Replace(read(t, path), "from plain_tool", "from guarded_tool", 1)
				if variant == "control" {
					text = regexp.MustCompile(`@backstay\.action.*\n`).ReplaceAllString(text, "")
				}
				w.Write(filepath.Base(path), text)
			}
			// The service can kill its caller, once it has made the effect and before it answers.
			w.Write("world.py", strings.Replace(read(t, examples, "releaser", "world.py"), `        self.answer(body + "\n")`, `        if items("victim"):
            os.kill(int(items("victim")), 9)
            collection("victim").unlink()
        self.answer(body + "\n")`, 1))
			w = w.With("BACKSTAY_DRILL_DIR=" + w.Dir)
			w = w.With(strings.Fields(w.Sh(interpreter + " world.py start >addresses 2>errors; cat addresses").Want(0).Stdout)...)
			w = w.With(site(), "OPENAI_BASE_URL="+w.Getenv("BACKSTAY_MODEL_URL")+"/v1", "OPENAI_API_KEY=stand-in", "LANGSMITH_TRACING=false", "OPENAI_AGENTS_DISABLE_TRACING=1")
			test(w, interpreter, effects)
		})
	}
}

func killedAfterItsEffect(w *rig.World, python string, effects int) {
	w.Sh("echo $$ >victim; exec " + python + " agent.py").Want(137)
	w.WantLines("releases", 1)
	w.Start(python, "agent.py").Wait().Want(0)
	w.WantLines("releases", effects)
	w.WantLines("announcements", 1)
	if effects == 1 {
		w.WantState("releases-v1.4.0", model.Confirmed)
	}
}

func TestLangGraphToolKilledAfterItsEffectActsOnce(t *testing.T) {
	example(t, "langgraph", killedAfterItsEffect)
}

func TestAgentsSDKToolKilledAfterItsEffectActsOnce(t *testing.T) {
	example(t, "openai-agents", killedAfterItsEffect)
}

func TestLangGraphNodeInterruptedAfterItsEffectActsOnce(t *testing.T) {
	example(t, "langgraph", func(w *rig.World, python string, effects int) {
		w.Start(python, "review.py").Wait().Want(0, "Does v1.4.0 look right?")
		w.WantLines("releases", 1)
		w.Start(python, "review.py", "fine").Wait().Want(0, "v1.4.0: fine")
		w.WantLines("releases", effects)
	})
}

func TestLangGraphsInterruptAndInjectionWorkInsideAnAction(t *testing.T) {
	t.Parallel()
	interpreter, w := python(t), rig.New(t).With(site(), "LANGSMITH_TRACING=false")
	w.Write("injected.py", read(t, "injected.py"))
	w.Start(interpreter, "injected.py").Wait().Want(0, "Sure?", "paid ada: yes")
	w.WantLines("effects", 1)
}
