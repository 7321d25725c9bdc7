package language_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

// built is where the clients are installed from their packages, as a user would have them.
var built string

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "backstay-clients-"); err != nil {
		panic(err)
	}
	code := rig.Main(m.Run)
	_ = os.RemoveAll(built)
	os.Exit(code)
}

func build(script string) func() error {
	return sync.OnceValue(func() error {
		root, _ := filepath.Abs(filepath.Join("..", ".."))
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = built, append(os.Environ(), "ROOT="+root, "PIP_DISABLE_PIP_VERSION_CHECK=1", "npm_config_cache="+filepath.Join(built, "npm"))
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	})
}

var buildPython = build(`
cp "$ROOT/test/language/driver.py" .
(cd "$ROOT/clients/python" && "$BACKSTAY_TEST_PYTHON" -c 'import sys, flit_core.buildapi as b; b.build_sdist(sys.argv[1])' "$OLDPWD")
"$BACKSTAY_TEST_PYTHON" -m pip wheel -q --no-index --no-build-isolation --no-cache-dir backstay-*.tar.gz
"$BACKSTAY_TEST_PYTHON" -m pip install -q --no-index --target site backstay-*.whl
test -e site/backstay/py.typed
cmp "$ROOT/LICENSE" site/backstay-*.dist-info/licenses/LICENSE`)

var buildNode = build(`
mkdir package
cp "$ROOT/test/language/driver.js" .
cd "$ROOT/clients/typescript" && cp -R src LICENSE README.md package.json tsconfig.json "$OLDPWD/package" && cd "$OLDPWD"
ln -s "$BACKSTAY_TEST_TYPESCRIPT/node_modules" package/
(cd package && npm pack --offline --pack-destination ..)
echo '{"type": "module"}' >package.json
npm install --offline --no-audit --no-fund ./backstay-*.tgz
test -e node_modules/backstay/dist/index.d.ts
cmp "$ROOT/LICENSE" node_modules/backstay/LICENSE`)

// python gives the interpreter, which finds the client through site.
func python(t *testing.T) string {
	t.Helper()
	return need(t, "BACKSTAY_TEST_PYTHON", "a Python that has the packages of .ci/python/requirements.txt", buildPython)
}

func site() string { return "PYTHONPATH=" + filepath.Join(built, "site") }

// typescript gives the compiler's prefix. A script finds the client if it is in built.
func typescript(t *testing.T) string {
	t.Helper()
	rig.Need(t, "node", "npm")
	return need(t, "BACKSTAY_TEST_TYPESCRIPT", "an npm prefix that has typescript and @types/node", buildNode)
}

func need(t *testing.T, variable, what string, build func() error) string {
	t.Helper()
	if os.Getenv(variable) == "" {
		rig.Skip(t, "set %s to %s", variable, what)
	}
	if err := build(); err != nil {
		t.Fatal(err)
	}
	return os.Getenv(variable)
}
