package failpoint

// The points of a rotation.
const (
	AfterKeysWritten Point = "after-keys-written"
	InsideKeyEvent   Point = "inside-key-event"
	AfterKeyEvent    Point = "after-key-event"
	AfterLogCopied   Point = "after-log-copied"
	AfterKeysRetired Point = "after-keys-retired"
)

// Rotation lists them in order.
func Rotation() []Point {
	return []Point{AfterKeysWritten, InsideKeyEvent, AfterKeyEvent, AfterLogCopied, AfterKeysRetired}
}

// The points of mail.
const (
	AfterMailQueued Point = "after-mail-queued"
	AfterMailPut    Point = "after-mail-put"
	AfterMailStored Point = "after-mail-stored"
)

// The protections of an identity.
const (
	// PreRotation, switched off, lets any key sign a rotation.
	PreRotation Protection = "pre-rotation"
	// Revocation, switched off, believes a key that has been retired.
	Revocation Protection = "revocation"
	// RunFence, switched off, has relays and peers believe an older epoch.
	RunFence Protection = "run-fence"
	// Veto, switched off, lets a recovery go on after one.
	Veto Protection = "veto"
	// WaitingPeriod, switched off, lets guardians recover at once.
	WaitingPeriod Protection = "waiting-period"
	// KeysFirst, switched off, records an event before its keys are on disk.
	KeysFirst Protection = "keys-first"
	// Nonces, switched off, lets a request to a relay be replayed.
	Nonces Protection = "nonces"
	// OneDelivery, switched off, hands the reader each copy of a message.
	OneDelivery Protection = "one-delivery"
	// Resend, switched off, takes a relay's word that a message is on its way.
	Resend Protection = "resend"
	// KeyRepair, switched off, leaves a missing working key missing.
	KeyRepair Protection = "key-repair"
	// RelayFailover, switched off, uses only the first relay.
	RelayFailover Protection = "relay-failover"
)
