package bench

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/backstay/backstay/bench/gauge"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/test/rig"
)

func timed(work func()) gauge.Cost {
	began := time.Now()
	work()
	return gauge.Cost{Wall: time.Since(began)}
}

func BenchmarkIdentity(b *testing.B) {
	rig.Use(b, program(b, "../cmd/backstay"))
	line, keys := keylog.Found(keylog.Secret{1})
	l, err := keylog.Log{}.Extend(line)
	for err == nil && l.Events < 1000 {
		d := keylog.Draft{Role: keylog.Next, Secret: keys.Next}
		l, err = l.Extend(l.Sign(d, keylog.TimeOf(time.Now()), keylog.Seal{Head: keylog.Head{Seq: 1, Hash: l.Last}}))
		keys = d.Keys()
	}
	must(b, err)
	stranger := rig.Empty(b)
	stranger.Write("log", keylog.Text(l.Lines...))

	relays := []*rig.Relay{rig.NewRelay(b), rig.NewRelay(b), rig.NewRelay(b)}
	sender, reader := newWorld(b, rig.Relays(relays...)), newWorld(b, rig.Relays(relays...))
	sender.Backstay("id", "init").Want(0)
	to := strings.TrimSpace(reader.Backstay("id", "init").Want(0).Stdout)
	deliver := func() {
		sender.Backstay("mail", "send", to, "hello").Want(0)
		reader.Backstay("mail", "receive").Want(0, "hello")
	}
	costs := gauge.Rounds(b,
		func() gauge.Cost { return timed(deliver) },
		func() gauge.Cost { return timed(func() { sender.Backstay("id", "rotate").Want(0); deliver() }) },
		func() gauge.Cost {
			relays[0].Kill()
			defer relays[0].Restart()
			return timed(deliver)
		},
		func() gauge.Cost {
			relays[0].Signal(syscall.SIGSTOP)
			defer relays[0].Signal(syscall.SIGCONT)
			return timed(deliver)
		},
		func() gauge.Cost {
			return timed(func() { stranger.Backstay("id", "show", "--log", "log").Want(0, "number 999") })
		},
	)
	for i, name := range []string{"rotation to mail read", "relay killed to mail read", "relay frozen to mail read"} {
		gauge.Figure{Name: name, Baseline: "no fault " + microseconds(costs[0].Wall), Value: gauge.Milliseconds(costs[i+1].Wall), Unit: "ms", Target: gauge.Under(1000)}.Print()
	}
	gauge.Figure{Name: "verifying a key log of 1000 events", Value: gauge.Milliseconds(costs[4].Wall), Unit: "ms", Target: gauge.Under(150)}.Print()
}
