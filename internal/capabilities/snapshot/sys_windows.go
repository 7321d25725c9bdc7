package snapshot

import "github.com/backstay/backstay/internal/system/unix"

const canFlushAll = false

func flushAll(int) error { return unix.ErrWindows }

func renameExclusive(int, string, string) error { return unix.ErrWindows }

func stampsFolders(int) bool { return false }
