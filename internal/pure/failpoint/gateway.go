package failpoint

// The protections of the gateway.
const (
	// Fallback, switched off, gives a request one try at the first model.
	Fallback Protection = "fallback"
	// NoSplice, switched off, tries again after part of an answer has gone out.
	NoSplice Protection = "no-splice"
	// WholeCalls, switched off, passes a tool call on piece by piece.
	WholeCalls Protection = "whole-calls"
	// Unsign, switched off, keeps the signed blocks that a model has refused.
	Unsign Protection = "unsign"
	// Pairs, switched off, passes on a call with no result, and a result with no call.
	Pairs Protection = "pairs"
	// Shrink, switched off, gives up on a conversation that is too long.
	Shrink Protection = "shrink"
	// Budgets, switched off, are only counted.
	Budgets Protection = "budgets"
	// OneRefresh, switched off, lets each request that finds its key refused fetch another.
	OneRefresh Protection = "one-refresh"
	// StoredKey, switched off, sends each write with a new idempotency key.
	StoredKey Protection = "stored-key"
	// GatewayToken, switched off, lets any caller in.
	GatewayToken Protection = "gateway-token"
)
