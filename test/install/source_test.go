//go:build linux

package install_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGoInstallWorksFromATag(t *testing.T) {
	t.Parallel()
	repository, bin := t.TempDir(), openDir(t)
	version := "v0.0.1-test" + strings.ToLower(rand.Text())
	// The repository has the files as they are now, and git reaches nothing but it.
	env := []string{
		"GIT_CONFIG_GLOBAL=/dev/null", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	tool(t, repository, env, "sh", "-ec", `git init -q; git --work-tree "$0" add -A
git -c user.name=test -c user.email=test@example.com commit -qm test; git tag "$1"`, checkout, version)

	// In another module cache every dependency would be compiled again, so this one is used, and left as it was.
	cache := strings.TrimSpace(tool(t, bin, nil, "go", "env", "GOMODCACHE"))
	clone := filepath.Join(cache, "cache", "vcs", fmt.Sprintf("%x", sha256.Sum256([]byte("git3:https://"+module))))
	downloads := filepath.Join(cache, "cache", "download", module)
	for _, path := range []string{filepath.Join(cache, module+"@"+version), clone, clone + ".info", clone + ".lock", downloads} {
		if _, err := os.Stat(path); err != nil {
			t.Cleanup(func() { _ = os.RemoveAll(path) })
		}
	}
	env = append(env, "GOBIN="+bin, "GONOPROXY="+module, "GOPROXY=off", "GOSUMDB=off", "GOFLAGS=-modcacherw")
	tool(t, bin, env, "go", "install", "-gcflags="+module+"/...=-N -l", module+"/cmd/backstay@"+version) // it compiles sooner unoptimized
	wantDemo(t, bin, version)
}
