package engine

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/backstay/backstay/internal/system/atomicfile"
)

const tokenPrefix = "backstay_"

// Tokens makes and checks what a caller shows the gateway. A token names its run's
// epoch, so a process that outlives its run is known by it at any gateway of the agent.
type Tokens struct{ secret []byte }

// Tokens reads the agent's secret, which the first caller makes. It is a file, so that no backup holds it.
func (e *Engine) Tokens() (t Tokens, err error) {
	if err = e.Files().Make(); err == nil {
		err = atomicfile.Update(e.Files().GatewaySecret(), 0o600, func(old []byte) ([]byte, error) {
			if t.secret = old; len(old) == 0 {
				t.secret = []byte(rand.Text() + rand.Text())
			}
			return t.secret, nil
		})
	}
	if err != nil {
		return t, fmt.Errorf("cannot keep the gateway's secret: %w.\nCheck that %s is writable", err, e.Files())
	}
	return t, nil
}

// Bearer is whose a token is. Epoch is 0 outside a run.
type Bearer struct {
	Epoch int64
	// Task and Try are set for one try of a ladder's step, which has not seen what the earlier ones did.
	Task, Try string
}

// For makes a token.
func (t Tokens) For(b Bearer) string {
	head := tokenPrefix + strconv.FormatInt(b.Epoch, 10) + "_"
	if b.Try != "" {
		head += b.Task + "_" + b.Try + "_"
	}
	mac := hmac.New(sha256.New, t.secret)
	mac.Write([]byte(head))
	return head + hex.EncodeToString(mac.Sum(nil)[:20])
}

// Bearer checks a token.
func (t Tokens) Bearer(token string) (b Bearer, ok bool) {
	parts := strings.SplitN(strings.TrimPrefix(token, tokenPrefix), "_", 4)
	if len(parts) == 4 {
		b.Task, b.Try = parts[1], parts[2]
	}
	var err error
	b.Epoch, err = strconv.ParseInt(parts[0], 10, 64)
	return b, err == nil && hmac.Equal([]byte(token), []byte(t.For(b)))
}

// withTryToken puts the token of one try wherever an environment has the gateway's.
func (e *Engine) withTryToken(env Environ, try Try) Environ {
	old := env.Get("BACKSTAY_GATEWAY_TOKEN")
	if old == "" {
		return env
	}
	tokens, err := e.Tokens()
	b, ours := tokens.Bearer(old)
	if err != nil || !ours {
		return env
	}
	token, env := tokens.For(Bearer{b.Epoch, try.Task, try.mark}), slices.Clone(env)
	for i, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); value == old {
			env[i] = name + "=" + token
		}
	}
	return env
}
