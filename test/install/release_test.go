//go:build linux

package install_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

// tool runs a program that makes packages. It keeps this user's caches, and has all the time that it needs.
func tool(t *testing.T, dir string, env []string, argv ...string) string {
	t.Helper()
	rig.Need(t, argv[0])
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", argv, err, out, &stderr)
	}
	return string(out)
}

// openDir is a folder that any user can enter, with a short path.
func openDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/tmp", "backstay-install-") //nolint:usetesting // the test's own is private
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}

func one(t *testing.T, pattern ...string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(pattern...))
	if len(found) != 1 {
		t.Fatalf("%s finds %q", filepath.Join(pattern...), found)
	}
	return found[0]
}

// newcomer runs shell text as a user who is not root, in an empty home, with the backstay in bin.
func newcomer(t *testing.T, bin string) func(script string) rig.Result {
	const nobody = 65534
	w := rig.Bare(t).With("PATH=" + bin + ":/usr/bin:/bin")
	w.Dir = openDir(t)
	w = w.With("HOME="+w.Dir, "TMPDIR="+w.Dir, "BACKSTAY_HOME=")
	return func(script string) rig.Result {
		t.Helper()
		cmd := w.Command("sh", "-ec", `[ "$(id -u)" != 0 ]; `+script)
		if os.Geteuid() == 0 {
			must(t, os.Chown(w.Dir, nobody, nobody))
			cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		}
		return w.Launch(cmd).Wait()
	}
}

func wantDemo(t *testing.T, bin, version string) {
	t.Helper()
	sh := newcomer(t, bin)
	sh("backstay --version").Want(0, "backstay version "+version+"\n")
	sh("backstay demo").Want(0, "the server counted 2 releases", "the server counted 1 release and 1 announcement")
}

// snapshot is the real release, but only for this machine, and with the paths left in so that what is compiled already serves.
func snapshot(t *testing.T) (dist, version string) {
	dir := t.TempDir()
	config := read(t, filepath.Join(checkout, ".goreleaser.yaml"))
	for from, to := range map[string]string{
		`dist: dist`: "dist: " + dir + "/dist", `flags: \[-trimpath\]`: "",
		`targets: .*`: "targets: [linux_" + runtime.GOARCH + "]",
	} {
		changed := regexp.MustCompile(from).ReplaceAllLiteralString(config, to)
		if changed == config {
			t.Fatalf("the configuration has no %s", from)
		}
		config = changed
	}
	write(t, dir+"/config.yaml", config, 0o644)
	tool(t, checkout, nil, "goreleaser", "release", "--snapshot", "--config", dir+"/config.yaml")
	var metadata struct{ Version string }
	must(t, json.Unmarshal([]byte(read(t, dir+"/dist/metadata.json")), &metadata))
	return dir + "/dist", "v" + metadata.Version
}

func TestReleaseWorksForANewcomer(t *testing.T) {
	t.Parallel()
	tool(t, checkout, nil, "goreleaser", "check")
	dist, version := snapshot(t)
	if checked := tool(t, dist, nil, "sha256sum", "--check", "checksums.txt"); strings.Count(checked, ": OK") != 3 {
		t.Error(checked)
	}
	root := openDir(t)
	tool(t, root, nil, "dpkg-deb", "--extract", one(t, dist, "*.deb"), ".")

	t.Run("deb", func(t *testing.T) { wantDemo(t, root+"/usr/bin", version) })
	t.Run("archive", func(t *testing.T) {
		dir := openDir(t)
		tool(t, dir, nil, "tar", "xf", one(t, dist, "*.tar.gz"))
		for _, name := range []string{"LICENSE", "THIRD-PARTY-LICENSES", "docs/install.md", "completions/_backstay", "man/man1/backstay-do.1.gz"} {
			one(t, dir, "*", name)
		}
		wantDemo(t, one(t, dir, "backstay_*"), version)
	})
	t.Run("rpm", func(t *testing.T) {
		listed := tool(t, dist, nil, "rpm", "--dbpath", t.TempDir(), "--query", "--list", "--package", one(t, dist, "*.rpm"))
		for _, path := range []string{"/usr/bin/backstay", "/usr/share/man/man1/backstay.1.gz", "/usr/share/zsh/site-functions/_backstay", "/usr/share/licenses/backstay/LICENSE"} {
			if !strings.Contains(listed, path+"\n") {
				t.Errorf("it lacks %s", path)
			}
		}
	})
	t.Run("man pages", func(t *testing.T) {
		rig.Need(t, "man", "groff")
		sh := newcomer(t, root+"/usr/bin")
		sh("man backstay").Want(0, "backstay-service(1)", version)
		sh("man backstay-run").Want(0, "--lease duration", "(default 15s)", "  122      another run owns this agent\n")
		sh("man backstay-task").Want(0, "backstay task step add")
		if warned := sh("zcat " + root + "/usr/share/man/man1/* | groff -man -Tutf8 -ww -Wbreak -z").Want(0).Stderr; warned != "" {
			t.Error(warned)
		}
	})
	t.Run("completions", func(t *testing.T) {
		rig.Need(t, "bash", "zsh", "fish")
		sh, share := newcomer(t, root+"/usr/bin"), root+"/usr/share"
		sh(`fish --no-config -c 'source `+share+`/fish/vendor_completions.d/backstay.fish; complete -C "backstay service un"'`).Want(0, "uninstall")
		sh(`bash -c '. `+share+`/bash-completion/completions/backstay; complete -p backstay'`).Want(0, "__start_backstay")
		sh(`zsh -fc 'fpath+=`+share+`/zsh/vendor-completions; autoload compinit; compinit -u; autoload +X $_comps[backstay]; which _backstay'`).Want(0, "__complete")
	})
}
