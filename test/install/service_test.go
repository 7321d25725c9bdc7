//go:build linux

package install_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

const (
	oddLine = `a b %h $HOME ${HOME} "q" 's' \n <&> ]]> é *?[x] ;`
	odd     = oddLine + "\nExecStartPre=/bin/false\n\t#"
)

type installed struct{ Name, Path, Text string }

func install(w *rig.World, argv ...string) (s installed) {
	w.T.Helper()
	if err := json.Unmarshal([]byte(w.Start(argv...).Wait().Want(0).Stdout), &s); err != nil {
		w.T.Fatal(err)
	}
	return s
}

// oddWorld has an agent whose every path holds what a file's format could take for syntax.
func oddWorld(t *testing.T) (w *rig.World, binary string) {
	w = rig.Bare(t)
	base := w.Dir
	w.Dir, w.Home, w.User, binary = filepath.Join(base, "w"+odd), filepath.Join(base, "s"+odd), filepath.Join(base, "h"+oddLine), filepath.Join(base, "b"+odd, "backstay")
	must(t, os.MkdirAll(w.Dir, 0o700))
	write(t, binary, read(t, rig.Binary()), 0o755)
	w = w.With("HOME="+w.User, "BACKSTAY_HOME="+w.Home)
	w.Backstay("init", "--name", "odd").Want(0)
	write(t, filepath.Join(w.User, ".config", "backstay", "backstay-run-odd.env"), "KEY='from the file'\n", 0o600)
	return w, binary
}

var oddAgent = []string{"run", "--drain", "1m", "--", "sh", "-c", `printf '%s|' "$KEY" "$BACKSTAY_HOME" "$@" >told`, "sh", odd, ";", ""}

// verify has systemd read a unit, and gives what it understood.
func verify(w *rig.World, path string) string {
	w.T.Helper()
	rig.Need(w.T, "systemd-analyze")
	// It reads a copy, with none of this machine's generators, and asks no manager.
	dir := w.T.TempDir()
	w = w.With("SYSTEMD_ENVIRONMENT_GENERATOR_PATH="+dir+"/none", "SYSTEMD_GENERATOR_PATH="+dir+"/none")
	w.Start("cp", path, dir).Wait().Want(0)
	argv := []string{"systemd-analyze", "--man=no", "--recursive-errors=no", "verify", filepath.Join(dir, filepath.Base(path))}
	if said := w.Start(argv...).Wait().Want(0); strings.Contains(said.Stderr, filepath.Base(path)) {
		w.T.Fatal(said.Stderr)
	}
	return w.With("SYSTEMD_LOG_LEVEL=debug").Start(argv...).Wait().Want(0).Stdout
}

// wordsOf undoes the quoting of systemd's own dump, and the doubled $ that it takes for one at a start.
func wordsOf(line string) (words []string) {
	unquote := strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\\`, `\`, `\"`, `"`, `\$\$`, "$", `\$`, "EXPANDED", "\\`", "`")
	for _, word := range regexp.MustCompile(`"(\\.|[^"\\])*"|\S+`).FindAllString(line, -1) {
		if strings.HasPrefix(word, `"`) {
			word = unquote.Replace(word[1 : len(word)-1])
		}
		words = append(words, word)
	}
	return words
}

func TestSystemdReadsEveryPathAndArgumentAsText(t *testing.T) {
	t.Parallel()
	w, binary := oddWorld(t)
	s := install(w, append([]string{binary, "service", "install", "--json"}, oddAgent...)...)
	if want := filepath.Join(w.User, ".config/systemd/user/backstay-run-odd.service"); s.Path != want || read(t, want) != s.Text {
		t.Fatalf("%+v", s)
	}
	dump := verify(w, s.Path)
	for _, want := range []string{"Type: notify", "WatchdogSec: 2min", "KillMode: mixed", "TimeoutStopSec: 7min 10s", "Environment: BACKSTAY_HOME=" + w.Home + "\n"} {
		if !strings.Contains(dump, want) {
			t.Errorf("systemd did not read %q from:\n%s", want, s.Text)
		}
	}
	pattern := regexp.MustCompile(`EnvironmentFile: -(.*)`).FindStringSubmatch(dump)[1]
	if found, _ := filepath.Glob(pattern); len(found) != 1 {
		t.Errorf("%q finds %q", pattern, found)
	}
	commands := regexp.MustCompile(`Command Line: (.*)`).FindAllStringSubmatch(dump, -1)
	if len(commands) != 1 {
		t.Fatalf("%q", commands)
	}
	cmd := w.Command(wordsOf(commands[0][1])...)
	cmd.Dir = "/"
	w.Launch(cmd).Wait().Want(0)
	if got, want := w.Read("told"), "|"+w.Home+"|"+odd+"|;||"; got != want {
		t.Errorf("the agent got %q, want %q", got, want)
	}
}

func TestLaunchdJobRunsAsItsPropertyListSays(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3")
	w, binary := oddWorld(t)
	s := install(w, append([]string{binary, "service", "install", "--json", "--manager", "launchd"}, oddAgent...)...)
	const launch = `import os, plistlib, sys
job = plistlib.load(open(sys.argv[1], "rb"))
assert job["Label"] == "backstay-run-odd" and job["KeepAlive"] == {"Crashed": True} and job["ExitTimeOut"] == 430, job
os.chdir("/")
os.execve(job["ProgramArguments"][0], job["ProgramArguments"], job["EnvironmentVariables"])`
	tool(t, "/", nil, "python3", "-c", launch, s.Path)
	if got, want := w.Read("told"), "from the file|"+w.Home+"|"+odd+"|;||"; got != want {
		t.Errorf("the agent got %q, want %q", got, want)
	}
	w.Backstay("service", "uninstall", "--manager", "launchd", s.Name).Want(0, "launchctl bootout")
}

func TestServersAndAgentsEachGetAUnitOfTheirOwn(t *testing.T) {
	t.Parallel()
	w := rig.Bare(t)
	api := install(w, "backstay", "service", "install", "--json", "serve", "--api", "127.0.0.1:7810")
	if dump := verify(w, api.Path); !strings.Contains(dump, "Command Line: "+rig.Binary()+" serve --api 127.0.0.1:7810\n") {
		t.Error(api.Text)
	}
	names := []string{api.Name}
	for _, name := range []string{"café", "cafè"} {
		w.Write(name+"/backstay.toml", "")
		w.Backstay("-C", name, "init", "--name", name).Want(0)
		s := install(w, "backstay", "-C", name, "service", "install", "--json", "serve", "--listen", "127.0.0.1:7807")
		if verify(w, s.Path); slices.Contains(names, s.Name) {
			t.Errorf("%s is used twice", s.Name)
		}
		names = append(names, s.Name)
	}
	link := filepath.Join(filepath.Dir(api.Path), "default.target.wants", filepath.Base(api.Path))
	must(t, os.Mkdir(filepath.Dir(link), 0o755))
	must(t, os.Symlink(api.Path, link))
	w.Backstay("service", "uninstall", "../user/"+api.Name).Want(125, names...)
	w.Backstay("service", "uninstall", api.Name).Want(0, "systemctl --user stop backstay-api")
	for _, path := range []string{api.Path, link} {
		if _, err := os.Lstat(path); err == nil {
			t.Errorf("%s is left", path)
		}
	}
}

func TestOnlyItsOwnFileIsReplacedOrRemoved(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	s := install(w, "backstay", "service", "install", "--json", "run", "--", "true")
	if again := install(w, "backstay", "service", "install", "--json", "run", "--", "false"); again.Text == s.Text || read(t, s.Path) != again.Text {
		t.Fatal("its own file was not replaced")
	}
	for _, text := range []string{"[Service]\nExecStart=/bin/true\n", s.Text + "# mine\n", ""} {
		write(t, s.Path, text, 0o644)
		w.Backstay("service", "install", "run", "--", "true").Want(125, "left as it is")
		w.Backstay("service", "uninstall", s.Name).Want(125, "left as it is")
		if read(t, s.Path) != text {
			t.Fatalf("%q was changed", text)
		}
	}
	if w.Unprotected(failpoint.OwnService).Backstay("service", "install", "run", "--", "true").Want(0); read(t, s.Path) != s.Text {
		t.Fatal("it stays without the protection too, so this shows nothing")
	}
	must(t, os.Rename(s.Path, w.Path("linked")))
	must(t, os.Symlink(w.Path("linked"), s.Path))
	w.Backstay("service", "install", "run", "--", "false").Want(125, "left as it is")
}

func TestNoSecretIsCopiedAndAServiceDoesNotStartWithoutItsOwn(t *testing.T) {
	t.Parallel()
	const key = "a-key-of-the-shell-8f3b2c91d4"
	server := rig.Bare(t).API()
	_, w := server.Agent("remote")
	w = w.With("SHOP_API_KEY=" + key)
	secrets, argv := filepath.Join(w.User, ".config/backstay/backstay-run-remote.env"), []string{"backstay", "service", "install", "--json", "run", "--", "true"}
	w.Start(argv...).Wait().Want(125, "BACKSTAY_TOKEN", secrets)
	write(t, secrets, "BACKSTAY_TOKEN='the-agents-own'\n", 0o644)
	w.Start(argv...).Wait().Want(125, "mode 600")
	must(t, os.Chmod(secrets, 0o600))
	w.Start(append(argv, key)...).Wait().Want(125, "holds a secret")
	s := install(w, argv...)
	if strings.Contains(s.Text, key) || strings.Contains(s.Text, server.Operator) || strings.Contains(s.Text, "the-agents-own") {
		t.Error(s.Text)
	}
	if dump := verify(w, s.Path); !strings.Contains(dump, "EnvironmentFile: "+secrets) || !strings.Contains(dump, "BACKSTAY_URL="+server.URL) {
		t.Error(s.Text)
	}

	onDatabase := rig.Bare(t).With("BACKSTAY_DB=postgres://backstay:" + key + "@127.0.0.1:1/backstay")
	onDatabase.Backstay("service", "install", "serve", "--api", "127.0.0.1:7810").Want(125, "needs BACKSTAY_DB")
}

func TestServiceIsForAPersonAndRefusesWhatCouldNotStart(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	const agent = `backstay service install run -- true; echo $?; backstay service install serve --api 127.0.0.1:7810; echo $?; backstay service uninstall x; echo $?`
	w.Backstay("run", "--", "sh", "-c", agent).Want(0, "121\n121\n121\n")
	for want, args := range map[string][]string{
		"takes run or serve":    {"do"},
		"no command to run":     {"run"},
		"unknown flag: --stanb": {"run", "--stanb", "--", "true"},
		"at least 50ms":         {"run", "--lease", "1ms", "--", "true"},
		"control character":     {"run", "--", "echo", "\x1b[2J"},
		"is not UTF-8":          {"run", "--", "echo", "\xff"},
		"before service":        {"run", "--agent", "other", "--", "true"},
		"absolute path":         {"serve", "--api", "127.0.0.1:7810", "--tls-cert", "cert.pem"},
		"in the clear":          {"serve", "--api", "0.0.0.0:7810"},
		`"nonsense" is not one`: {"--print", "serve", "--listen", "nonsense"},
		`start "./missing.sh"`:  {"--print", "run", "--", "./missing.sh"},
		"goes before serve":     {"serve", "--print"},
		"serves nothing":        {"serve", "--env"},
		"systemd or launchd":    {"--manager", "upstart", "serve"},
	} {
		w.Backstay(append([]string{"service", "install"}, args...)...).Want(model.ExitOwnFailure, want)
	}
	w.Backstay("service", "install", "--print", "run", "--", "true").Want(0, "Type=notify")
	w.Backstay("-C", w.User, "service", "install", "--print", "serve").Want(0, "backstay-console")
	if _, err := os.Stat(filepath.Join(w.User, ".config")); err == nil {
		t.Fatal("something was written")
	}
	w.Unprotected(failpoint.Operator).Backstay("run", "--", "sh", "-c", agent).Want(0, "0\n0\n125\n")
}
