package config

import (
	"fmt"
	"time"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/policy"
)

func tableNames() []string {
	return []string{
		"agent", "rule", "escalation", "notify", "modes", "serve",
		"decay", "canary",
		"backup",
		"board",
		"search",
		"schedule", "heartbeat",
		"checkpoints", "memory",
		"handoff",
		"builtin",
		"model", "api", "gateway", "budget",
		"ladder", "ladder.step", "ladder.watch", "loop",
		"identity", "retention",
		"drill", "drill.custom",
		"team",
	}
}

func isList(table string) bool {
	switch table {
	case "rule", "notify", "schedule", "canary":
		return true
	case "model", "api", "budget", "ladder", "ladder.step", "ladder.watch", "drill.custom":
		return true
	}
	return false
}

func keysOf(table string) []string {
	switch table {
	case "agent":
		return []string{"name", "command", "health", "silence", "unmatched"}
	case "rule":
		return []string{
			"action", "match", "tool", "by_name", "target", "content", "content_from",
			"allow", "approve", "deny", "reason", "irreversible", "costly", "self_resolve", "max_per_task", "max_per_hour",
			"probe", "settle", "fence", "undo", "undo_probe", "absent_on", "failed_on",
		}
	case "model":
		return append(credentialKeys(), "protocol", "url", "model", "for", "input_price", "output_price", "cache_read_price", "cache_write_price")
	case "api":
		return append(credentialKeys(), "name", "url", "url_env", "idempotent_for", "idempotency_header", "reads")
	case "gateway":
		return []string{"listen", "hold", "stall", "timeout", "patience", "record"}
	case "identity":
		return []string{"relays", "peers", "rotate_every", "too_fast"}
	case "drill":
		return []string{"setup", "check", "env", "home", "reach", "harmless", "lag", "timeout", "unconfined", "require_gate"}
	case "drill.custom":
		return []string{"name", "area", "fault", "when", "step", "kill", "check"}
	case "team":
		return []string{"name", "can"}
	case "retention":
		return []string{"keep"}
	case "loop":
		return []string{"guard", "repeats", "wait", "ignore"}
	case "ladder":
		return []string{"name", "timeout"}
	case "ladder.step":
		return []string{"command", "agent", "cache", "template", "ask", "adjust", "parts", "join", "tier", "retries", "timeout", "compensate"}
	case "ladder.watch":
		return []string{"name", "schema", "min_length", "max_length", "match", "no_match", "command", "judge", "model", "confidence", "evidence", "relax"}
	case "budget":
		return []string{"per", "tokens", "cost"}
	case "builtin":
		return []string{"preset", "off", "settle"}
	case "decay":
		return []string{"every", "cron", "zone", "min_runs", "min_actions", "rise", "significance", "memory_factor", "memory_change"}
	case "canary":
		return []string{"name", "command", "timeout"}
	case "escalation":
		return []string{"timeout", "confidence"}
	case "notify":
		return []string{"kind", "name", "url", "url_file", "url_env", "secret_file", "secret_env", "user", "from", "to", "command"}
	case "checkpoints":
		return []string{"auto", "skip", "save", "max_file", "quota", "keep", "keep_for", "to", "every", "endpoint", "region", "credentials_file", "access_key_env", "secret_key_env"}
	case "memory":
		return []string{"paths", "skip", "load_lines", "load_bytes"}
	case "handoff":
		return []string{"verify", "budget", "pressure", "window"}
	case "schedule":
		return []string{"name", "cron", "every", "zone", "goal", "command", "priority", "missed", "max_catch_up", "grace"}
	case "search":
		return []string{"url", "model", "key_env", "key_file", "query_prefix", "passage_prefix", "timeout"}
	case "board":
		return []string{"command", "timeout"}
	case "heartbeat":
		return []string{"deadline"}
	case "modes":
		return model.TopicNames()
	case "backup":
		return []string{"to", "recipients", "every", "keep", "stale_after", "host_state", "endpoint", "region", "credentials_file", "access_key_env", "secret_key_env"}
	case "serve":
		return []string{"listen", "url"}
	}
	return nil
}

func (a *Agent) set(key string, v value) (err error) {
	switch key {
	case "name":
		if a.Name, err = v.text(); err == nil {
			if err = CheckName(a.Name); err != nil {
				err = fmt.Errorf("is not valid: %w", err)
			}
		}
	case "command":
		a.Command, err = v.command()
	case "health":
		a.Health, err = v.text()
	case "silence":
		a.Silence, err = v.positiveDuration()
	case "unmatched":
		a.Unmatched, err = oneOf(v, policy.AllowAll, policy.ApproveAll, policy.DenyAll)
	}
	return err
}

func setRule(r *policy.Rule, key string, v value) (err error) {
	switch key {
	case "action":
		r.Action, err = v.text()
	case "match":
		r.Match, err = v.text()
	case "tool":
		r.Tool, err = v.text()
	case "target":
		r.Target, err = v.text()
	case "content":
		r.Content, err = v.text()
	case "content_from":
		r.ContentFrom, err = v.text()
	case "by_name":
		r.ByName, err = v.boolean()
	case "undo_probe":
		r.UndoProbe, r.UndoProbeTool, err = v.script()
	case "probe":
		r.Probe, r.ProbeTool, err = v.script()
	case "fence":
		r.Fence, err = v.text()
	case "settle":
		r.Settle = new(time.Duration)
		*r.Settle, err = v.duration()
	case "undo":
		r.Undo, r.UndoTool, err = v.script()
	case "absent_on":
		r.AbsentOn, err = v.exitCodes()
	case "failed_on":
		r.FailedOn, err = v.exitCodes()
	default:
		err = setTerms(&r.Terms, key, v)
	}
	return err
}

func setTerms(t *policy.Terms, key string, v value) (err error) {
	switch key {
	case "allow":
		t.Allow, err = v.onlyTrue("deny = true or approve = true")
	case "approve":
		t.Approve, err = v.boolean()
	case "deny":
		t.Deny, err = v.boolean()
	case "reason":
		t.Reason, err = v.text()
	case "irreversible":
		t.Irreversible, err = v.boolean()
	case "costly":
		t.Costly, err = v.boolean()
	case "self_resolve":
		t.SelfResolve, err = v.boolean()
	case "max_per_task":
		t.MaxPerTask, err = v.count()
	case "max_per_hour":
		t.MaxPerHour, err = v.count()
	}
	return err
}
