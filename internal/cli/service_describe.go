package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/redact"
	"github.com/backstay/backstay/internal/pure/service"
	"github.com/backstay/backstay/internal/system/home"
	"github.com/backstay/backstay/internal/system/keyfolder"
	"github.com/backstay/backstay/internal/system/manager"
	"github.com/backstay/backstay/internal/system/workspace"
)

// describeService reads the command as it will be read at its start, so that a mistake shows now.
func (a *app) describeService(ctx context.Context, folder manager.Folder, args []string) (s service.Service, err error) {
	if err := a.requirePerson(ctx); err != nil {
		return s, err
	}
	if redactor := redact.New(os.Environ()); slices.ContainsFunc(args, redactor.Surely) {
		return s, errors.New("an argument holds a secret, and a service's file is no place for one.\nHave the command read it from a variable")
	}
	self, err := lastingSelf("services")
	if err != nil {
		return s, err
	}
	later := &app{}
	cmd, _, _ := later.root().Find(args[:1])
	later.dir, later.agent = a.dir, a.agent
	if err := cmd.ParseFlags(args[1:]); errors.Is(err, pflag.ErrHelp) {
		return s, usage(cmd, "--help cannot be a service")
	} else if unknown, is := errors.AsType[*pflag.NotExistError](err); is && slices.Contains([]string{"print", "manager", "json"}, unknown.GetSpecifiedName()) {
		return s, fmt.Errorf("--%s is a flag of install, so it goes before %s.\nSee: backstay service install --help", unknown.GetSpecifiedName(), args[0])
	} else if err != nil {
		return s, cmd.FlagErrorFunc()(cmd, err)
	}
	if later.dir != a.dir || later.agent != a.agent {
		return s, usage(cmd, "give -C and --agent before service")
	}
	s = service.Service{Name: "backstay-api", Argv: []string{self}, StopWithin: time.Minute}
	if cmd.Name() == "run" {
		err = describeRun(&s, cmd)
	} else {
		err = checkServe(cmd)
	}
	if err == nil && !cmd.Flags().Changed("api") {
		err = a.describeAgent(ctx, &s, cmd)
	}
	if err != nil {
		return s, err
	}
	s.Argv, s.Secrets, s.Log = append(s.Argv, args...), folder.Secrets(s.Name), folder.Log(s.Name)
	s.NeedsSecrets = len(storeSecrets(os.Environ())) > 0
	s.Environ, err = serviceEnviron(os.Environ())
	return s, err
}

func describeRun(s *service.Service, cmd *cobra.Command) error {
	const lastCheckpoint, cannotRun, notFound = 6 * time.Minute, 126, 127
	drain, _ := time.ParseDuration(cmd.Flag("drain").Value.String())
	grace, _ := time.ParseDuration(cmd.Flag("grace").Value.String())
	s.StopWithin, s.Final = drain+grace+lastCheckpoint, []int{model.ExitBreaker, model.ExitApproval, cannotRun, notFound}
	return cmd.PreRunE(cmd, nil)
}

func checkServe(cmd *cobra.Command) error {
	if cmd.Flags().Changed("env") || cmd.Flags().Changed("login") {
		return usage(cmd, "with --env or --login it serves nothing, so it cannot be a service")
	}
	for _, name := range []string{"listen", "api", "gateway"} {
		if address := cmd.Flag(name).Value.String(); address != "" && !isAddress(address) {
			return usage(cmd, "--%s takes an address and a port, such as %s, and %q is not one", name, consoleAddress, address)
		}
	}
	for _, name := range []string{"tls-cert", "tls-key"} {
		if path := cmd.Flag(name).Value.String(); path != "" && !filepath.IsAbs(path) {
			return usage(cmd, "a service starts in another folder, so --%s must be an absolute path", name)
		}
	}
	return cmp.Or(cmd.ValidateArgs(cmd.Flags().Args()), cmd.PreRunE(cmd, nil))
}

func isAddress(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = net.LookupPort("tcp", port)
	}
	return err == nil
}

// checkProgram looks for the agent's program as a run in dir will.
func checkProgram(argv []string, dir string) error {
	if len(argv) == 0 {
		return errNoCommand
	}
	program := argv[0]
	if strings.Contains(program, "/") {
		program = workspace.Under(dir, program)
	}
	if _, err := exec.LookPath(program); err != nil && !errors.Is(err, exec.ErrDot) {
		return fmt.Errorf("the service could not start %q: %w.\nName a program that is there, and that you may execute", argv[0], errors.Unwrap(err))
	}
	return nil
}

func (a *app) describeAgent(ctx context.Context, s *service.Service, cmd *cobra.Command) error {
	r, err := a.openRecord(ctx)
	if errors.Is(err, model.ErrNoAgent) && cmd.Name() == "serve" && a.agent == "" && !cmd.Flags().Changed("gateway") {
		s.Name, s.Argv = "backstay-console", append(s.Argv, "-C", "/") // where no agent is
		return nil
	}
	if err != nil {
		return err
	}
	defer r.Close()
	if _, direct := r.(*engine.Engine); !direct && cmd.Name() == "serve" {
		return errors.New("serve needs the store itself.\nUnset BACKSTAY_URL")
	}
	if err := introduce(ctx, r); err != nil {
		return err
	}
	dir, err := filepath.Abs(a.dir)
	switch {
	case err != nil || cmd.Name() != "run":
	case cmd.Flags().NArg() > 0:
		err = checkProgram(cmd.Flags().Args(), dir)
	default:
		err = checkProgram(r.Settings().Command, r.Root())
	}
	s.Name, s.Argv = service.Name(cmd.Name(), r.Name()), append(s.Argv, "-C", dir, "--agent", r.Name())
	return err
}

// serviceEnviron is what makes the service find this shell's programs, store and keys.
func serviceEnviron(env engine.Environ) ([]string, error) {
	state, err := home.Locate(env.With("BACKSTAY_URL=").Get)
	keys, noKeys := keyfolder.Locate(env.Get)
	list := []string{"BACKSTAY_HOME=" + string(state), "BACKSTAY_KEYS=" + keys}
	for _, name := range []string{"PATH", "BACKSTAY_URL", "SSL_CERT_FILE"} {
		if value := env.Get(name); value != "" {
			list = append(list, name+"="+value)
		}
	}
	return list, errors.Join(err, noKeys)
}

// storeSecrets names the variables that lead to the store, and cannot be copied.
func storeSecrets(env engine.Environ) []string {
	switch {
	case env.Get("BACKSTAY_URL") != "":
		return []string{"BACKSTAY_TOKEN"}
	case env.Get(engine.DatabaseVariable) != "":
		return []string{engine.DatabaseVariable}
	}
	return nil
}

// checkSecrets keeps a service from starting on another store than this shell's, which would not know what the agent has done.
func checkSecrets(path string, env engine.Environ) error {
	var text []byte
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !info.Mode().IsRegular() || info.Mode().Perm()&0o077 != 0:
		return fmt.Errorf("%s is for secrets, and is not a file that only you can read.\nGive it mode 600", path)
	default:
		if text, err = os.ReadFile(path); err != nil {
			return err
		}
	}
	for _, name := range storeSecrets(env) {
		if !regexp.MustCompile(`(?m)^` + name + `=['"]?[^'"\s]`).Match(text) {
			return fmt.Errorf("the service needs %s, which is a secret and is not copied.\nPut the line %[1]s='…' in %s, with mode 600, and try again", name, path)
		}
	}
	return nil
}
