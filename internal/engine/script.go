package engine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/capabilities/registry"
	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/redact"
	"github.com/backstay/backstay/internal/pure/shell"
	"github.com/backstay/backstay/internal/system/child"
	"github.com/backstay/backstay/internal/system/workspace"
)

const (
	scriptTimeout  = 30 * time.Second
	maxScriptBytes = 256 << 10
)

// capture records a probe or an undo so that another process can run it later.
//
// That process has another environment, and a probe that asks the wrong place
// says "absent". So the variables that the text or its scripts mention, and those
// that point common tools at a place, are kept with it. Secrets are kept by name.
func (e *Engine) capture(text, dir string) *model.Script {
	if text == "" {
		return nil
	}
	if len(text) > model.MaxTextBytes || e.redactor.Text(text) != text {
		return &model.Script{CallerOnly: true}
	}
	if e.site != nil {
		return e.site.capture(text, dir)
	}
	s := &model.Script{Text: text, Dir: dir, Env: map[string]string{}}
	mentioned := wordsIn(text)
	for _, path := range shell.Scripts(text) {
		source, _ := readAtMost(workspace.Under(dir, path), maxScriptBytes)
		for word := range wordsIn(string(source)) {
			mentioned[word] = true
		}
	}
	for _, entry := range e.options.Environ {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case setPerProcess(name) || !mentioned[name] && !pointsATool(name):
		case redact.SecretVariable(name) || len(value) > model.MaxTextBytes || e.redactor.Text(value) != value:
			s.Secrets = append(s.Secrets, name)
		default:
			s.Env[name] = value
		}
	}
	return s
}

func setPerProcess(name string) bool {
	return name == "_" || name == "PWD" || name == "OLDPWD" || name == "SHLVL" || strings.HasPrefix(name, "BACKSTAY_") && name != "BACKSTAY_TASK"
}

func pointsATool(name string) bool {
	switch name {
	case "PATH", "KUBECONFIG", "AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "CLOUDSDK_CORE_PROJECT",
		"DOCKER_HOST", "DOCKER_CONTEXT", "GH_HOST", "GH_REPO", "GIT_DIR", "PGHOST", "PGPORT", "PGDATABASE", "PGUSER", "MYSQL_HOST", "TF_WORKSPACE",
		"NPM_CONFIG_REGISTRY", "NPM_CONFIG_USERCONFIG", "npm_config_registry", "CARGO_HOME", "CARGO_REGISTRY_DEFAULT", "HELM_DRIVER":
		return true
	}
	return false
}

func wordsIn(text string) map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
	}) {
		words[word] = true
	}
	return words
}

// captureRule is capture for text from a pinned rule, whose scripts are pinned with it.
func (e *Engine) captureRule(text string) *model.Script {
	s := e.capture(text, e.root)
	if s != nil {
		s.Pins, s.Ruled = e.pinsOf(text), true
	}
	return s
}

func (e *Engine) pinsOf(text string) map[string]string { return pinsIn(*e.pinned(), text) }

func pinsIn(p registry.Pinned, text string) map[string]string {
	pins := map[string]string{}
	for _, path := range shell.Scripts(text) {
		if sum, pinned := p.Scripts[path]; pinned {
			pins[path] = sum
		}
	}
	return pins
}

// scriptEnviron is the environment to run s in, or the reason why it must not run.
func (e *Engine) scriptEnviron(ctx context.Context, s model.Script) (Environ, error) {
	if e.site != nil {
		return nil, errElsewhere
	}
	for path, then := range s.Pins {
		// A script that was corrected and applied since may settle older actions too.
		if sum, _ := hashFile(workspace.Under(s.Dir, path)); sum == "" || sum != then && sum != e.pinnedNow(ctx, path) {
			return nil, fmt.Errorf("%s is missing or has changed since it was pinned; if that is meant, run: backstay apply", path)
		}
	}
	env := e.options.Environ.With()
	for _, name := range s.Secrets {
		if _, set := env.Lookup(name); !set {
			return nil, fmt.Errorf("it needs %s, which is not stored and not set here", name)
		}
	}
	for name, value := range s.Env {
		env = append(env, name+"="+value)
	}
	return env, nil
}

// pinnedNow looks at the store afresh, because a supervisor outlives many an apply.
func (e *Engine) pinnedNow(ctx context.Context, path string) string {
	if e.store != nil {
		_ = e.refresh(ctx) // what was last read is the next best
	}
	return e.pinned().Scripts[path]
}

// runScript runs a short script with no input. complaint is the start of what it
// wrote to stderr, ready to follow a sentence.
func (e *Engine) runScript(ctx context.Context, s model.Script, variables []string) (result child.Result, complaint string, err error) {
	return e.runScriptWithin(ctx, s, variables, scriptTimeout)
}

var errNoAnswer = errors.New("it did not answer in time")

func (e *Engine) runScriptWithin(ctx context.Context, s model.Script, variables []string, timeout time.Duration) (result child.Result, complaint string, err error) {
	env, err := e.scriptEnviron(ctx, s)
	if err != nil {
		return result, "", err
	}
	argv, env, err := e.launch(s, env, nil)
	if err != nil {
		return result, "", err
	}
	stderr := &prefixWriter{}
	result, startErr := child.Run(ctx, child.Command{
		Argv: argv, Dir: s.Dir, Env: env.With(variables...), Marker: "BACKSTAY_PROBE=" + rand.Text(),
		KeepBytes: model.MaxOutputBytes + redactionMargin, Stderr: stderr, Timeout: timeout,
	})
	switch {
	case startErr != nil:
		return result, "", fmt.Errorf("it could not start in %s: %w", s.Dir, startErr)
	case result.Stopped:
		return result, "", errNoAnswer
	}
	if text := strings.TrimSpace(string(stderr.kept)); text != "" {
		complaint = " (" + e.storable(text, 200) + ")"
	}
	return result, complaint, nil
}

// prefixWriter keeps the start of what is written to it.
type prefixWriter struct{ kept []byte }

func (w *prefixWriter) Write(data []byte) (int, error) {
	w.kept = append(w.kept, firstN(data, redactionMargin-len(w.kept))...)
	return len(data), nil
}

// openRegular refuses a FIFO or a device, on which a read could wait for ever.
func openRegular(path string) (*os.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return os.Open(path)
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

func hashFile(path string) (string, error) {
	file, err := openRegular(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// Fingerprint identifies a list of texts by what may be stored of them, so that a
// rotated secret does not make a repeat look like a different action.
func (e *Engine) Fingerprint(texts ...string) string {
	hash := sha256.New()
	for _, text := range texts {
		text = e.redactor.Text(text)
		fmt.Fprintf(hash, "%d:%s", len(text), text)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
