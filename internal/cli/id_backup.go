package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/plain"
)

func (a *app) idSplit() *cobra.Command {
	var b bringing
	var need, count int
	var to string
	cmd := &cobra.Command{
		Use: "split", Short: "Print the master secret as shares of words, of which some recover it", Args: noArguments(),
		Long: "Split the master secret into SLIP-39 shares of 33 words. Keep each in another place. Earlier shares go on working, and cannot be mixed with these.",
		RunE: a.withAuthority(&b, func(ctx context.Context, e *engine.Engine, authority engine.Authority, _ []string) error {
			if to = a.typedPath(to); to != "" {
				if err := e.OutsideWorkspace(to, "Name another folder"); err != nil {
					return err
				}
			}
			shares, err := e.Split(ctx, authority, need, count)
			id, idErr := e.OwnID(ctx)
			if err != nil || idErr != nil {
				return cmp.Or(err, idErr)
			}
			sheets := make([]string, count)
			for i, words := range shares {
				sheets[i] = fmt.Sprintf("# Share %d of %d of %s. Any %d bring it back with: backstay id recover\n%s\n", i+1, count, id, need, words)
			}
			if to != "" {
				if shares, err = writeShares(to, sheets); err != nil {
					return err
				}
				sheets = []string{strings.Join(shares, "\n") + "\n"}
			}
			tell(fmt.Sprintf("whoever has %d of these has the identity. Once they are written down, read them back with: backstay id check", need))
			return a.report(map[string]any{"id": id, "need": need, map[bool]string{true: "shares", false: "files"}[to == ""]: shares}, strings.Join(sheets, "\n"))
		}),
	}
	cmd.Flags().IntVar(&need, "need", 3, "any `N` shares recover it")
	cmd.Flags().IntVar(&count, "shares", 5, "make `N` shares, up to 16")
	cmd.Flags().StringVar(&to, "to", "", "write each to a file in this new or empty `DIR`, and print none")
	return b.flags(a.reporting(cmd))
}

func writeShares(dir string, sheets []string) (paths []string, err error) {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty, and shares of two sets must not be mixed. Nothing was written.\nName another folder", dir)
	}
	err = os.MkdirAll(dir, 0o700)
	for i := 0; i < len(sheets) && err == nil; i++ {
		paths = append(paths, filepath.Join(dir, fmt.Sprintf("share-%d.txt", i+1)))
		err = writeNew(paths[i], []byte(sheets[i]))
	}
	return paths, err
}

func (a *app) idBackup() *cobra.Command {
	var b bringing
	var recipients []string
	cmd := &cobra.Command{
		Use: "backup FILE", Short: "Write the master secret and the key log to an encrypted file", Args: takes(1, 1, "the file to write"),
		Long: "Write an age file, for the given recipients or else under a passphrase. It stays good through every rotation.",
		RunE: a.withAuthority(&b, func(ctx context.Context, e *engine.Engine, authority engine.Authority, args []string) error {
			path := a.typedPath(args[0])
			file, err := e.BackUpIdentity(ctx, authority, recipients, func() (string, error) { return a.passphrase(b, true) })
			if err == nil {
				err = writeNew(path, file)
			}
			if err != nil {
				return err
			}
			return a.confirm(map[string]string{"file": path}, "wrote "+path+". Keep it off this machine, and read it back with: backstay id check FILE")
		}),
	}
	cmd.Flags().StringArrayVar(&recipients, "recipient", nil, "a public age `KEY` that is to open it, such as backstay backup keygen prints")
	return b.flags(a.reporting(cmd))
}

func (a *app) idCheck() *cobra.Command {
	var b bringing
	return b.flags(a.reporting(&cobra.Command{
		Use: "check [FILE...]", Short: "Test shares or a backup file, without recovering",
		Long: "Check each share's words, and that they are of one set. One share is enough for that, and it needs no agent.\nWith enough shares, or a backup file, also check that they would bring this identity back. No key is changed.",
		RunE: a.withAnyAgent(func(ctx context.Context, e *engine.Engine, args []string) error {
			brought, err := a.bring(b.withFiles(args))
			if err != nil {
				return err
			}
			c, err := engine.CheckBackup(ctx, e, brought, operator())
			if err != nil {
				return err
			}
			words := fmt.Sprintf("that would bring %s back. The master secret can now leave this machine: backstay id forget", c.ID)
			if !c.Compared {
				words = fmt.Sprintf("that is a whole master secret, made for %s. There is no key log here to show that guardians have not replaced it.", c.ID)
			}
			if !c.Recovers {
				words = fmt.Sprintf("%s whole and of one set, of which %d recover it.", plain.Count(c.Shares, "share is", "shares are"), c.Need)
			}
			if !c.Recovers && e != nil {
				words += fmt.Sprintf(" This agent has a record of making %d of them.", c.Known)
			}
			return a.confirm(c, words)
		}),
	}))
}

func (a *app) idForget() *cobra.Command {
	var next bool
	cmd := &cobra.Command{
		Use: "forget", Short: "Delete the master secret from this machine, once its backup has been checked", Args: noArguments(),
		Long: "The agent goes on signing and rotating without it. With --next, only the working key stays: whoever steals the\nwhole machine then cannot take the identity, and each rotation needs the backup.",
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, _ []string) error {
			if err := e.Forget(ctx, operator(), next); err != nil {
				return err
			}
			r, err := e.OwnReport(ctx)
			if err != nil {
				return err
			}
			return a.confirm(r, fmt.Sprintf("the master secret is %s, and the next key is %s.", r.Holding.Master, r.Holding.Next))
		}),
	}
	cmd.Flags().BoolVar(&next, "next", false, "delete the next key too")
	return a.reporting(cmd)
}

func (a *app) idRecover() *cobra.Command {
	var b bringing
	var from sources
	var r engine.Recovering
	var id string
	cmd := &cobra.Command{
		Use: "recover [FILE...]", Short: "Bring the identity back from shares or a backup file",
		Long: `Read the master secret from files or from standard input, or ask for shares at a terminal. The id stays,
every earlier key is revoked, and peers are told. On a new machine, first run backstay restore or backstay init.`,
		RunE: a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) (err error) {
			if r.Inquirer, err = a.inquirer(e, from); err != nil {
				return err
			}
			brought, err := a.bring(b.withFiles(args))
			if err == nil {
				r.Master, err = brought.Secret()
			}
			if r.ID = brought.ID; err != nil || r.ID.UnmarshalText([]byte(id)) != nil {
				return cmp.Or(err, errors.New("--id is not an id, as backstay id show prints it"))
			}
			r.By, r.Logs = operator(), append(r.Logs, brought.Log)
			alone, err := e.Recover(ctx, r)
			if err != nil {
				return err
			}
			if alone {
				tell("no store and no relay had this identity's key log. If it went further, this has forked it. Then pin its relays, and recover again with --replace.")
			}
			return a.announce(ctx, e, "the identity is back, at key %d. Every earlier key is revoked.")
		}),
	}
	cmd.Flags().StringVar(&id, "id", "", "the `ID` to recover, where neither the agent nor the shares say it")
	cmd.Flags().BoolVar(&r.Replace, "replace", false, "revoke the keys that are here though they are in order, or drop an identity that was just made")
	cmd.Flags().BoolVar(&r.Offline, "offline", false, "go on though no relay has the key log")
	cmd.Flags().BoolVar(&r.KeepMaster, "keep-master", false, "keep the master secret on this machine")
	return from.flags(b.flags(a.reporting(cmd)))
}
