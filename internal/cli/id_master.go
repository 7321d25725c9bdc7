package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/page"
	"github.com/backstay/backstay/internal/pure/slip39"
)

// bringing is how a command gets the master secret: from files, from standard input or at a prompt, and never from an argument.
type bringing struct {
	from                []string
	key, passphraseFile string
}

func (b *bringing) flags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringArrayVar(&b.from, "from", nil, "a `FILE` with the master secret's backup, or with shares; - reads standard input or asks")
	cmd.Flags().StringVar(&b.key, "key-file", "", "the `FILE` of the age key that opens the backup")
	cmd.Flags().StringVar(&b.passphraseFile, "passphrase-file", "", "a `FILE` with the backup's passphrase, in place of a prompt")
	return cmd
}

func atTerminal() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

func askHidden(prompt string) (string, error) {
	fmt.Fprint(os.Stderr, prompt)
	defer fmt.Fprintln(os.Stderr)
	typed, err := term.ReadPassword(int(os.Stdin.Fd()))
	return string(typed), err
}

func (a *app) passphrase(b bringing, twice bool) (words string, err error) {
	switch {
	case b.passphraseFile != "":
		var text []byte
		text, err = a.readInput(b.passphraseFile, 64<<10)
		words, _, _ = strings.Cut(strings.TrimLeft(page.Decode(text), "\n"), "\n")
	case !atTerminal():
		return "", errors.New("a passphrase is needed, and there is no terminal to ask at.\nName a file that holds it with --passphrase-file")
	default:
		if words, err = askHidden("Passphrase: "); err == nil && twice {
			if again, _ := askHidden("Again: "); again != words {
				err = errors.New("the two passphrases differ, so nothing was written.\nTry again")
			}
		}
	}
	if err == nil && strings.TrimSpace(words) == "" {
		err = errors.New("the passphrase is empty")
	}
	return words, err
}

func (a *app) bring(b bringing) (brought engine.Brought, err error) {
	opener := engine.Opener{KeyFile: a.typedPath(b.key), Passphrase: func() (string, error) { return a.passphrase(b, false) }}
	for i, name := range b.from {
		if name == "-" && atTerminal() {
			askForShares(&brought)
		} else if text, readErr := a.readInput(name, 4*keylog.MaxLogBytes); readErr != nil {
			return brought, fmt.Errorf("as for file %d, %w.\nName files, and never the words themselves, which a shell would keep", i+1, readErr)
		} else if err = brought.Add(text, opener); err != nil && name != "-" {
			err = fmt.Errorf("in %s: %w", name, err)
		}
		if err != nil {
			return brought, err
		}
	}
	return brought, nil
}

// askForShares asks again after a slip, so that no share has to be typed twice for another's fault.
func askForShares(b *engine.Brought) {
	for {
		if _, err := b.Secret(); !errors.Is(err, slip39.ErrTooFew) {
			return
		}
		typed, err := askHidden(fmt.Sprintf("Share %d, on one line (it is not shown; an empty line ends): ", len(b.Shares)+1))
		if err != nil || strings.TrimSpace(typed) == "" {
			return
		}
		share, err := slip39.ParseShare(typed)
		more := append(slices.Clone(b.Shares), share)
		if err == nil {
			err = slip39.Check(more)
		}
		if err != nil {
			tell(err.Error())
		} else {
			b.Shares = more
		}
	}
}

// withAuthority is withAgent for a command that takes the master secret where that is not on this machine.
func (a *app) withAuthority(b *bringing, run func(context.Context, *engine.Engine, engine.Authority, []string) error) runFunc {
	return a.withAgent(func(ctx context.Context, e *engine.Engine, args []string) error {
		authority := engine.Authority{By: operator()}
		if len(b.from) > 0 {
			brought, err := a.bring(*b)
			if err == nil {
				authority.Master, err = brought.Secret()
			}
			if err != nil {
				return err
			}
		}
		return run(ctx, e, authority, args)
	})
}

// withFiles makes a command's arguments more files to bring it from, and standard input the last resort.
func (b bringing) withFiles(args []string) bringing {
	if b.from = slices.Concat(b.from, args); len(b.from) == 0 {
		b.from = []string{"-"}
	}
	return b
}

// writeNew makes a private file, and writes over none.
func writeNew(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists, and was left as it is.\nName another", path)
	} else if err != nil {
		return fmt.Errorf("%w.\nName a place that exists and can be written", err)
	}
	_, err = file.Write(data)
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
