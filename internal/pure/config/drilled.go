package config

// Drilled is the part that a drill's result depends on. Who is told, and when things are started, are not in it.
func (c Config) Drilled() Config {
	c.Drill.RequireGate, c.Drill.Timeout = false, 0
	return Config{
		Agent: c.Agent, Rules: c.Rules, Builtins: c.Builtins, Models: c.Models, APIs: c.APIs, Gateway: c.Gateway, Handoff: c.Handoff, Memory: c.Memory,
		Checkpoints: c.Checkpoints, Identity: c.Identity, Backup: c.Backup, Ladders: c.Ladders, Loop: c.Loop, Drill: c.Drill,
	}
}
