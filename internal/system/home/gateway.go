package home

import "path/filepath"

// GatewaySecret is what the gateway's tokens are made from.
func (a Agent) GatewaySecret() string { return filepath.Join(string(a), "gateway-secret") }

// Keys holds what the agent's key commands last printed.
func (a Agent) Keys() string { return filepath.Join(string(a), "keys") }

// KeyLocks holds a lock for each key command.
func (d Dir) KeyLocks() string { return filepath.Join(string(d), "key-locks") }

// Transcripts holds the conversations that the gateway has recorded.
func (a Agent) Transcripts() string { return filepath.Join(string(a), "transcripts") }

// Trails holds the latest calls of each conversation, for the loop guard.
func (a Agent) Trails() string { return filepath.Join(string(a), "trails") }
