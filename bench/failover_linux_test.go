package bench

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/bench/gauge"
	"github.com/backstay/backstay/test/machine"
	"github.com/backstay/backstay/test/rig"
)

func init() { machine.Init() }

// busyAgent changes ten files, and says that it is running.
const busyAgent = "#!/bin/sh\nfor i in 0 1 2 3 4 5 6 7 8 9; do echo $BACKSTAY_EPOCH >>src/$i/$i; done\necho $BACKSTAY_EPOCH >\"$OUTSIDE/started\"\nexec sleep 600\n"

// BenchmarkFailover kills the holder just after a renewal, when its lease has longest to run.
func BenchmarkFailover(b *testing.B) {
	const lease, files = 5 * time.Second, 2000
	rig.Use(b, program(b, "../cmd/backstay"))
	bucket, _ := rig.Seaweed(b)
	f := machine.NewFleet(b, rig.NewServer(b).Database(b))
	f.Ports, f.Env = []int{machine.PortOf(bucket.Endpoint.String())}, []string{"AWS_ACCESS_KEY_ID=" + bucket.AccessKey, "AWS_SECRET_ACCESS_KEY=" + bucket.SecretKey}
	f.Files["agent"] = busyAgent
	f.Files["backstay.toml"] = fmt.Sprintf("[agent]\nname = 'mover'\ncommand = ['./agent']\n[checkpoints]\nto = 's3://shelf'\nevery = '1s'\nendpoint = %q", bucket.Endpoint)
	holder := f.Add("first")
	for i, data := 0, make([]byte, 10_000); i < files; i++ {
		_, _ = rand.Read(data)
		holder.Write(fmt.Sprintf("src/%d/%d", i%20, i), string(data))
	}
	started := func() string { text, _ := os.ReadFile(filepath.Join(f.Outside, "started")); return string(text) }
	expiry := func() string { return rig.SQL(b, f.Database, "SELECT expires_at FROM leases") }
	run := []string{"backstay", "run", "--standby", "--lease", lease.String()}
	holder.Start(run...)
	holder.Await("the agent", func() bool { return started() != "" })
	holder.Await("the first upload", func() bool { return rig.SQL(b, f.Database, "SELECT record::json->>'checkpoint' FROM seats") != "" })
	failOverTo := func(standby *machine.Machine) time.Duration {
		waiting := standby.Start(run...)
		standby.Await("the standby", func() bool { return strings.Contains(waiting.Stderr(), "standing by") })
		for range 3 {
			was := expiry()
			holder.Await("a renewal", func() bool { return expiry() != was })
		}
		was, began := started(), time.Now()
		holder.Signal(syscall.SIGKILL)
		standby.Await("the takeover", func() bool { now := started(); return now != was && now != "" })
		took := time.Since(began)
		if holder = standby; len(standby.Read(fmt.Sprintf("src/19/%d", files-1))) != 10_000 {
			b.Fatalf("the files did not come along:\n%s", waiting.Stderr())
		}
		return took
	}
	var empty, current []time.Duration
	for round := 0; b.Loop(); round++ {
		before := holder
		empty = append(empty, failOverTo(f.Add(fmt.Sprint("new-", round))))
		current = append(current, failOverTo(before))
	}
	b.ReportMetric(0, "ns/op")
	for i, times := range [][]time.Duration{current, empty} {
		gauge.Figure{
			Name: "failover - lease, " + []string{"10 files behind", "empty workspace"}[i], Subject: fmt.Sprintf("slowest %.2f s", slices.Max(times).Seconds()), Baseline: "lease " + lease.String(),
			Value: (gauge.Median(times) - lease).Seconds(), Unit: "s", Target: gauge.AtMost(1),
		}.Print()
	}
}
