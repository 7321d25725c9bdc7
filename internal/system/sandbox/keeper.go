package sandbox

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/internal/system/unix"
)

// The descriptors that Run gives a keeper.
const (
	ordersFD = 3
	reportFD = 4
)

// Keep is the process between Run and its command. It confines the command, and
// outlives a kill of Run's process to end all that the command started.
func Keep(ctx context.Context, argv []string) error {
	unix.CloseOnExec(ordersFD)
	unix.CloseOnExec(reportFD)
	// Signals for the command come with the orders. Caught ones are not inherited, as ignored ones would be.
	for _, sig := range []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	var o orders
	input := json.NewDecoder(os.NewFile(ordersFD, "orders"))
	if err := input.Decode(&o); err != nil {
		return err
	}
	_ = json.NewEncoder(os.NewFile(reportFD, "report")).Encode(o.keep(ctx, argv, input)) // Run's process may be dead
	return nil
}

func (o orders) keep(ctx context.Context, argv []string, input *json.Decoder) report {
	// Landlock and capabilities belong to a thread, and pass to what that thread starts.
	runtime.LockOSThread()
	if err := o.View.confine(); err != nil {
		return report{Failure: err.Error()}
	}
	if len(argv) == 0 {
		return report{}
	}
	// Only now does the path lead into the view.
	if err := os.Chdir(o.Dir); err != nil {
		return report{Failure: err.Error()}
	}
	putOn(o.Brand)
	proc.AdoptOrphans()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd, process, startErr := child.Start(cmd)
	if startErr != nil {
		return report{Failure: startErr.Error(), StartCode: startErr.Code}
	}
	traced := proc.Traced(model.Trace{Marker: Variable + "=" + os.Getenv(Variable), From: process.Start})
	endAll := func() {
		proc.End(ctx, func(p proc.Entry) bool { return p.Parent == os.Getpid() || traced(p) }, grace)
	}
	go reap()
	go func() {
		for sig := syscall.Signal(0); input.Decode(&sig) == nil; {
			proc.Signal(process, sig)
		}
		endAll()
	}()
	_ = proc.Wait(cmd)
	endAll()
	return report{Exit: proc.ExitOf(cmd)}
}

// reap keeps an adopted process that has died from looking alive to one that waits for it.
func reap() {
	died := make(chan os.Signal, 1)
	signal.Notify(died, unix.SIGCHLD)
	for {
		proc.ReapOrphans()
		<-died
	}
}
