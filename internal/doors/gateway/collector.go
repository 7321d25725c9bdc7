package gateway

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// PaceCollector suits the process to a busy gateway. Each request leaves its body behind, so a small heap
// would be collected every few requests; and with many streams open, a large one must not double.
func PaceCollector() {
	if os.Getenv("GOGC") == "" {
		pace(struct{}{})
	}
}

// pace runs again after each collection.
func pace(struct{}) {
	const headroom, leastPercent, mostPercent = 32 << 20, 35, 800
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(live)
	percent := 100 * headroom / (1 + live[0].Value.Uint64() + live[1].Value.Uint64())
	debug.SetGCPercent(int(min(max(percent, leastPercent), mostPercent)))
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}
