// Package answerpage is the page behind a notification's link. Opening it decides
// nothing, since mail scanners and link previews open links too: only a POST answers.
package answerpage

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/doors/look"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/markup"
	"github.com/backstay/backstay/internal/pure/model"
)

const maxBodyBytes = 16 << 10

type page struct {
	fleet  *engine.Fleet
	tell   func(string)
	policy string
	// proof is in every form, where no other site can read it.
	proof string
}

// New serves requests whose path is a link's token. tell hears of the store's faults.
func New(f *engine.Fleet, tell func(string)) http.Handler {
	sum := sha256.Sum256([]byte(look.Style + style))
	return &page{f, tell, "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'", rand.Text()}
}

func (p *page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": p.policy, "Cache-Control": "no-store",
		"Referrer-Policy": "no-referrer", "X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff",
		"X-Robots-Tag": "noindex, nofollow", "Cross-Origin-Resource-Policy": "same-origin", "Allow": "GET, HEAD, POST",
	} {
		w.Header().Set(name, value)
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	status, body := p.respond(r)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, string(body))
}

func (p *page) respond(r *http.Request) (int, markup.HTML) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead && r.Method != http.MethodPost {
		return http.StatusMethodNotAllowed, note("Open this link in a browser", "Nothing was decided.")
	}
	e, err := p.fleet.OpenLinked(r.Context(), r.URL.Path)
	if err != nil {
		return p.refuse(model.Escalation{}, err)
	}
	defer e.Close()
	if r.Method == http.MethodPost {
		return p.answer(e, r)
	}
	q, err := e.Linked(r.Context(), r.URL.Path)
	if err != nil {
		return p.refuse(q, err)
	}
	return http.StatusOK, p.form(e, q).render()
}

func (p *page) answer(e *engine.Engine, r *http.Request) (int, markup.HTML) {
	if err := r.ParseForm(); err != nil {
		if _, large := errors.AsType[*http.MaxBytesError](err); large {
			return http.StatusRequestEntityTooLarge, note("The answer is too long", "Nothing was decided. Go back and shorten it.")
		}
		return http.StatusBadRequest, note("The answer could not be read", "Nothing was decided. Open the link again.")
	}
	if !p.fromOwnForm(r) {
		return http.StatusForbidden, note("The answer did not come from this page", "Nothing was decided. Open the link again, and answer there.")
	}
	text := strings.ReplaceAll(r.PostForm.Get("note"), "\r\n", "\n")
	done, err := e.AnswerLinked(r.Context(), r.URL.Path, r.PostForm.Get("option"), text)
	switch {
	case err == nil:
		return http.StatusOK, receipt(done.Escalation)
	case errors.Is(err, engine.ErrNotAnAnswer):
		again := p.form(e, done.Escalation)
		again.complaint, again.note = err.Error()+" Nothing was decided.", text
		return http.StatusUnprocessableEntity, again.render()
	}
	return p.refuse(done.Escalation, err)
}

// fromOwnForm is false of a POST that another site had a browser make. Over plain
// HTTP a browser sends no Sec-Fetch-Site, and under no-referrer its Origin is
// "null" for this page too, so there only the proof tells them apart.
func (p *page) fromOwnForm(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site == "same-origin"
	}
	return r.Header.Get("Origin") == "" || r.PostForm.Get("proof") == p.proof
}

func (p *page) form(e *engine.Engine, q model.Escalation) form {
	return form{question: q, agent: e.Name(), proof: p.proof, now: time.Now()}
}

func (p *page) refuse(q model.Escalation, err error) (int, markup.HTML) {
	const seeStatus = "To see what is open, run “backstay status” in the agent’s folder."
	switch {
	case errors.Is(err, engine.ErrLinkUsed):
		return http.StatusGone, ended(q, time.Now())
	case errors.Is(err, engine.ErrLinkExpired):
		return http.StatusGone, note("This link has expired", "It can decide nothing now. "+seeStatus)
	case errors.Is(err, model.ErrNoLink):
		return http.StatusNotFound, note("This link is not known", "It may be cut short, or long expired. Nothing was decided. "+seeStatus)
	}
	p.tell("a link could not be served: " + err.Error())
	return http.StatusServiceUnavailable, note("That did not go through", "Open the link again to see how the question stands. The output of “backstay serve” has the reason.")
}
