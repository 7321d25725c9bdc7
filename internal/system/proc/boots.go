package proc

import (
	"os"
	"path/filepath"
	"sync/atomic"
)

// boots is the folder that lists this machine's boots, once records come from other machines too.
var boots atomic.Pointer[string]

// AmongMachines stops Check from taking a host's name for a machine, as two can have the same.
// A process of another boot is then gone only if that boot is noted in dir, as this one now is.
func AmongMachines(dir string) {
	boots.Store(&dir)
	if boot := here().Boot; !ownBoot(boot) && os.MkdirAll(dir, 0o700) == nil {
		_ = os.WriteFile(bootFile(dir, boot), nil, 0o600) // without it, they are only unseen
	}
}

func bootFile(dir, boot string) string { return filepath.Join(dir, "boot-"+filepath.Base(boot)) }

func ownBoot(boot string) bool {
	dir := boots.Load()
	if dir == nil {
		return true
	}
	_, err := os.Stat(bootFile(*dir, boot))
	return err == nil
}
