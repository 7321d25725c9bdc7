package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestAMissingVariableLeadsToNoEmptyRecord(t *testing.T) {
	t.Parallel()
	const pay = "backstay do --key pay -- sh -c 'echo x >>effects'"
	for name, lost := range map[string][]string{"the address": {"BACKSTAY_URL="}, "both": {"BACKSTAY_URL=", "BACKSTAY_TOKEN="}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			agent, _ := rig.Bare(t).API().Agent("ada", "[[rule]]\naction = 'deploy'\nmatch = './deploy.sh'\napprove = true")
			agent.Sh(pay).Want(0)
			w := agent.With(lost...)
			w.Sh(pay).Want(model.ExitOwnFailure, "BACKSTAY_URL is not")
			w.Sh("backstay init && "+pay).Want(model.ExitOwnFailure, "--afresh")
			w.Sh("cd / && backstay serve-private --agent ada").Want(model.ExitOwnFailure, "BACKSTAY_URL is not")
			w.Write("call", fmt.Sprintf(`{"session_id":"s","cwd":%q,"hook_event_name":"PreToolUse","tool_name":"Bash","tool_use_id":"t","tool_input":{"command":"./deploy.sh"}}`, w.Dir))
			w.Sh("backstay hook claude-code <call").Want(0, `"deny"`)
			w.WantLines("effects", 1)

			w.Unprotected(failpoint.OneRecord).Sh("backstay init && " + pay).Want(0)
			w.WantLines("effects", 2)
		})
	}
}

func TestATokenAloneIsASignOfAServer(t *testing.T) {
	t.Parallel()
	w := rig.Bare(t).With("BACKSTAY_TOKEN=bst_0123456789")
	w.Backstay("status").Want(model.ExitOwnFailure, "BACKSTAY_URL is not")
	w.Backstay("init").Want(model.ExitOwnFailure, "BACKSTAY_URL is not")
	w.Sh("backstay init --afresh && backstay status").Want(0)
}

func TestHostsAreAttachedAndCheckedWithAServer(t *testing.T) {
	t.Parallel()
	agent, _ := rig.Bare(t).API().Agent("ada")
	agent = agent.With("PATH=/nowhere") // no host is to be started
	agent.Backstay("attach", "claude-code").Want(0, "is attached", "BACKSTAY_TOKEN")
	agent.Backstay("doctor").Want(0, "it takes the token")
	agent.With("BACKSTAY_TOKEN=bst_wrong").Backstay("doctor").Want(model.ExitOwnFailure, "revoked")
	agent.With("BACKSTAY_URL="+strings.Replace(agent.Getenv("BACKSTAY_URL"), "http:", "https:", 1)).Backstay("status").Want(model.ExitOwnFailure, "speaks no TLS")
}

func TestBytesThatAreNotTextAreRefusedAndNotChanged(t *testing.T) {
	t.Parallel()
	agent, _ := rig.Bare(t).API().Agent("ada")
	for _, args := range [][]string{
		{"state", "incr", "n", "--key", "caf\xe9"}, {"state", "put", "m", "f", "caf\xe9"}, {"queue", "add", "x", "--input", "caf\xe9"},
		{"lock", "caf\xe9", "--", "true"}, {"task", "add", "x", "--id", "caf\xe9"},
	} {
		agent.Backstay(args...).Want(model.ExitOwnFailure, "not UTF-8")
	}
}
