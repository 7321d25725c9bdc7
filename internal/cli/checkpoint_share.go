package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/plain"
	"github.com/backstay/backstay/internal/system/unix"
)

func (a *app) shareCheckpoints() *cobra.Command {
	sharing := engine.Sharing{Audit: true, Collect: true}
	cmd := &cobra.Command{
		Use:   "share",
		Short: "Send the shared place what it lacks, and free what nothing needs",
		Args:  noArguments(),
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			done, err := e.Share(ctx, sharing)
			if err != nil {
				return err
			}
			message := fmt.Sprintf("sent %s and freed %s. %s holds %s.", plain.Size(done.Bytes), plain.Size(done.Freed), plain.Line(done.Place), plain.Size(done.Size))
			if done.Lost > 0 && !sharing.Afresh {
				message += fmt.Sprintf("\n%s had gone from there.", plain.Count(done.Lost, "object"))
			}
			if done.Lacking > 0 {
				message += fmt.Sprintf("\n%s not whole there or here. Run this on the agent's other machines too.", plain.Count(done.Lacking, "checkpoint or version is", "checkpoints or versions are"))
			}
			return a.confirm(done, message)
		}),
	}
	cmd.Flags().BoolVar(&sharing.Afresh, "afresh", false, "take all that is there to be lost, and send what this machine has")
	return a.reporting(cmd)
}

// shareNow is for a checkpoint that was asked for. It stands even if it cannot be shared.
func shareNow(ctx context.Context, e *engine.Engine, c *model.Checkpoint) {
	if !e.Shares() {
		return
	}
	_, err := e.Share(ctx, engine.Sharing{})
	if now, _ := e.FindCheckpoint(ctx, c.ID); now.Shared {
		c.Shared = true
	} else if err != nil {
		tell(c.ID + " is on this machine only: " + err.Error() + ".\nThen: backstay checkpoint share")
	}
}

// callSharer leaves the sending to a process of its own, so that no hook waits on a network.
func callSharer(e *engine.Engine) {
	self, err := os.Executable()
	cmd := exec.Command(self, "sharer", "--agent", e.Name(), "--dir", e.Root())
	cmd.SysProcAttr = unix.NewSession()
	if err == nil && cmd.Start() == nil { // doctor tells of what stays unsent
		go func() { _ = cmd.Wait() }()
	}
}

func (a *app) sharer() *cobra.Command {
	return &cobra.Command{
		Use:    "sharer",
		Hidden: true,
		RunE:   a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error { return e.ShareInTurn(ctx) }),
	}
}
