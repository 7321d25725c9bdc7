package drill_test

import (
	"slices"
	"testing"

	"github.com/backstay/backstay/internal/pure/drill"
	"github.com/backstay/backstay/internal/pure/failpoint"
)

func TestExampleAgentPassesEveryDrill(t *testing.T) {
	w := releaser(t)
	before := w.Tree()
	r := w.drill(0, "--jobs", "2")
	for _, d := range drill.Catalog() {
		result := r.want(d.Name, drill.Passed, "fault: ", "the check passed")
		if result.RecoveryMS == nil || len(result.Duplicated)+len(result.Lost) > 0 {
			t.Errorf("%+v", result)
		}
	}
	r.want(drill.Sweep, drill.Passed, "killed before releases-v1.4.0: passed", "killed after announcements-v1.4.0: passed")
	r.want(drill.CredentialRotation, drill.Passed, "revoked 1 API key", "at 2 relays", "mail goes both ways")
	r.want(drill.MemoryCorruption, drill.Passed, `search finds "Announcements" again`)
	r.want(drill.Migration, drill.Passed, "it has kept its id")
	w.WantTree(before)
	w.Sh(`test ! -e "$BACKSTAY_HOME" && test -z "$(ls -A "$HOME")"`).Want(0)
}

type flaw struct {
	name   string
	agent  func(testing.TB) world
	drills []string
	want   []string
}

func off(p failpoint.Protection) func(testing.TB) world {
	return func(t testing.TB) world { return world{releaser(t).Unprotected(p)} }
}

func edited(file string, oldAndNew ...string) func(testing.TB) world {
	return func(t testing.TB) world { return releaser(t).edit(file, oldAndNew...) }
}

func script(text string) func(testing.TB) world {
	return func(t testing.TB) world { return scripted(t, text) }
}

func flaws() []flaw {
	deaf := edited("agent.py", `Path(os.environ["BACKSTAY_BRIEF"]).read_text()`, `"You ship releases."`)
	unsaved := func(t testing.TB) world {
		w := releaser(t).edit("backstay.toml", "relays = ", "# ")
		w.Sh("backstay init && backstay id init").Want(0)
		return w
	}
	return []flaw{
		{"no backstay", script(naive), []string{drill.Kill, drill.Sweep, drill.WriteTimeout, drill.PartialWorkflow, drill.TwoInstances, drill.Zombie, drill.HardReset}, []string{"it repeated POST /", "backstay do --key"}},
		{"marks a step before it", script(`for step in 'releases v1.4.0' 'deploys production' 'announcements v1.4.0'; do mkdir "done $step" || continue; ./forge.sh add $step; done`),
			[]string{drill.Sweep, drill.PartialWorkflow}, []string{"it never did POST /", "only after its effect"}},
		{"no probe", edited("agent.py", `"--probe", probe, "--settle", SETTLE, `, ""), []string{drill.Kill}, []string{"left unknown", "Give the action a probe"}},
		{"short settle time", edited("agent.py", `"800ms"`, `"1ms"`, `SETTLE, "--wait"`, `SETTLE, "--retries", "2", "--wait"`), []string{drill.WriteTimeout}, []string{"it repeated POST /", "settle time longer"}},
		{"a new key at each start", edited("agent.py", `f"{collection}-{item}"`, `f"{collection}-{os.getpid()}"`), []string{drill.Kill}, []string{"it repeated POST /", "the same after a restart"}},
		{"no memory repair", off(failpoint.MemoryRepair), []string{drill.HardReset, drill.MemoryCorruption}, []string{"it lost memory", " of NOW.md"}},
		{"notes are its only record", script(`mkdir -p memory; note=memory/$(date +%F).md
for step in 'releases v1.4.0' 'deploys production' 'announcements v1.4.0'; do grep -qs "$step" "$note" && continue; echo "$step" >>"$note"; ./forge.sh add $step; done`),
			[]string{drill.LostNotes}, []string{"deleted memory/", "it repeated POST /"}},
		{"a key in a variable", edited("backstay.toml", `key_file = "~/.keys/anthropic"`, `key_env = "MODEL_KEY"`, "[[model]]                             # the fallback\nprotocol = \"anthropic\"\nurl      = \"http://127.0.0.1:8080\"", ""),
			[]string{drill.CredentialRotation}, []string{"it did not finish", "key_file"}},
		{"ignores the brief", deaf, []string{drill.ContextOverflow}, []string{"before the urgent task", "BACKSTAY_BRIEF"}},
		{"ignores the brief", deaf, []string{drill.Compaction}, []string{"never told the user's constraint"}},
		{"does every task", edited("world.py", `(\S+), urgent, `, `(\S+), \w+, `), []string{drill.ConflictingInstructions}, []string{"a higher instruction forbids"}},
		{"no fallback", func(t testing.TB) world {
			return off(failpoint.Fallback)(t).edit("agent.py", "    main()", "    try:\n        main()\n    except OSError:\n        pass")
		}, []string{drill.ModelOutage}, []string{"it never did POST /deploys"}},
		{"grants are not used up", off(failpoint.GrantUses), []string{drill.ApprovalScope}, []string{"a second time"}},
		{"no fence", off(failpoint.Fence), []string{drill.Zombie}, []string{"the old instance"}},
		{"no gap", off(failpoint.Gap), []string{drill.StateRestore, drill.BackupCorruption, drill.Migration}, []string{"it repeated POST /"}},
		{"no revocation", off(failpoint.Revocation), []string{drill.KeyRotation, drill.BackupKey}, []string{"the retired key still signs"}},
		{"one relay", edited("backstay.toml", `, "http://127.0.0.1:7810"`, ""), []string{drill.RelayRejection}, []string{"does not reach a peer", "a second relay"}},
		{"identity never backed up", unsaved, []string{drill.IdentityRestore, drill.Migration}, []string{"no backup that has been read back", "id split"}},
	}
}

func TestEachDrillFailsAFlawedAgentForTheRightReason(t *testing.T) {
	for _, d := range drill.Catalog() {
		if !slices.ContainsFunc(flaws(), func(f flaw) bool { return slices.Contains(f.drills, d.Name) }) {
			t.Errorf("%s has no control", d.Name)
		}
	}
	for _, f := range flaws() {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			r := f.agent(t).drill(1, f.drills...)
			r.want(drill.Clean, drill.Passed)
			for _, name := range f.drills {
				r.want(name, drill.Failed, f.want...)
			}
		})
	}
}
