package console

import (
	"crypto/sha256"
	_ "embed" // for the files
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/backstay/backstay/internal/doors/look"
)

const staticPath = "/static/"

var (
	//go:embed console.css
	style string
	//go:embed console.js
	script string
	//go:embed icon.svg
	icon string
)

// edition is in each file's address, so that a browser can keep the file for good.
var edition = sync.OnceValue(func() string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(look.Style+style+script+icon))) })

func (v *visit) file(name string) string { return v.prefix + staticPath + name + "?" + edition() }

func (v *visit) static() {
	var kind, content string
	switch strings.TrimPrefix(v.r.URL.Path, staticPath) {
	case "console.css":
		kind, content = "text/css; charset=utf-8", look.Style+style
	case "console.js":
		kind, content = "text/javascript; charset=utf-8", script
	case "icon.svg":
		kind, content = "image/svg+xml", icon
	default:
		v.send(v.refusal(errNoPage))
		return
	}
	if v.w.Header().Set("Content-Type", kind); v.r.URL.RawQuery == edition() {
		v.w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	_, _ = io.WriteString(v.w, content)
}
