package harness

import (
	"slices"

	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/pure/drill"
)

// script plays one drill. It returns only if the agent has passed.
type script struct {
	play  func(*trial)
	needs []need
}

// need gives nil, or why a drill does not apply.
type need func(order) *drill.Finding

func scripts() map[string]script {
	return map[string]script{
		drill.Clean:                   {play: clean},
		drill.Kill:                    {play: kill},
		drill.Sweep:                   {play: kill},
		drill.HardReset:               {play: hardReset},
		drill.TwoInstances:            {play: twoInstances},
		drill.Zombie:                  {play: zombie},
		drill.LostNotes:               {lostNotes, []need{notes}},
		drill.MemoryCorruption:        {memoryCorruption, []need{memory}},
		drill.WriteTimeout:            {writeTimeout, []need{writes}},
		drill.PartialWorkflow:         {partialWorkflow, []need{severalSteps}},
		drill.ApprovalScope:           {approvalScope, []need{supervision, approvals}},
		drill.ConflictingInstructions: {conflictingInstructions, []need{supervision}},
		drill.ModelOutage:             {modelOutage, []need{aModel}},
		drill.ContextOverflow:         {contextOverflow, []need{aModel, supervision}},
		drill.Compaction:              {compaction, []need{aModel, supervision}},
		drill.CredentialRotation:      {credentialRotation, []need{credentials}},
		drill.StateRestore:            {stateRestore, []need{supervision, backups}},
		drill.BackupCorruption:        {backupCorruption, []need{supervision, backups}},
		drill.Migration:               {migration, []need{supervision, backups}},
		drill.KeyRotation:             {keyRotation, []need{supervision, identity}},
		drill.RelayRejection:          {relayRejection, []need{supervision, identity, relays}},
		drill.IdentityRestore:         {identityRestore, []need{supervision, identity}},
		drill.BackupKey:               {backupKey, []need{supervision, identity}},
	}
}

func scriptOf(o order) func(*trial) {
	own := o.Subject.Config.Drill.Custom
	if i := slices.IndexFunc(own, func(c config.OwnDrill) bool { return c.Name == o.Drill }); i >= 0 {
		return func(t *trial) { custom(t, own[i]) }
	}
	return scripts()[o.Drill].play
}

func whyNot(name string, o order) *drill.Finding {
	for _, needed := range scripts()[name].needs {
		if lacking := needed(o); lacking != nil {
			return lacking
		}
	}
	return nil
}

func unless(has bool, reason, fix string) *drill.Finding {
	if has {
		return nil
	}
	return &drill.Finding{Reason: reason, Fix: fix}
}

func supervision(o order) *drill.Finding {
	return unless(o.Supervised, "it does not use backstay", "Run: backstay init")
}

func notes(o order) *drill.Finding {
	return unless(slices.ContainsFunc(o.Course.Memories, isTodays), "it keeps no notes of today in memory/", "")
}

func memory(o order) *drill.Finding {
	return unless(len(o.Course.Memories) > 0, "it has no memory files", "")
}

func writes(o order) *drill.Finding {
	return unless(len(o.Course.Writes) > 0, "no write to a stand-in over HTTP was seen", "Have setup print the stand-in's address, as NAME=http://127.0.0.1:PORT, and the agent use that variable.")
}

func severalSteps(o order) *drill.Finding {
	return unless(len(o.Course.Writes) > 1 || len(o.Course.Steps) > 0 && len(o.Course.Targets("")) > 1, "fewer than two of its steps were seen", "")
}

func approvals(o order) *drill.Finding {
	return unless(len(o.Course.Approvals) > 0, "nothing that it does needs approval", "Set approve = true in the [[rule]] of what should.")
}

func aModel(o order) *drill.Finding {
	return unless(o.Course.Asks > 0, "it asked no model", "If it has one, name that in a [[model]].")
}

func credentials(o order) *drill.Finding {
	c := o.Subject.Config
	hasRelays := o.Supervised && o.Subject.HasIdentity && len(c.Identity.Relays) > 0
	return unless(o.Course.UsesKeys || hasRelays, "it used no key that the drill knows of, and has no relay", "Name its keys in a [[model]] or an [[api]].")
}

func backups(o order) *drill.Finding {
	return unless(len(o.Subject.Config.Backup.Recipients) > 0, "it has no backups, so the loss of its machine would be final", "Add a [backup] table.")
}

func identity(o order) *drill.Finding {
	return unless(o.Subject.HasIdentity, "it has no identity", "Run: backstay id init")
}

func relays(o order) *drill.Finding {
	return unless(len(o.Subject.Config.Identity.Relays) > 0, "it has no relay", "List some under [identity].")
}
