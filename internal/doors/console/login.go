package console

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/failpoint"
	"github.com/backstay/backstay/internal/pure/markup"
)

const cookieName = "backstay"

// logIn uses a link up only on a POST, as a preview of it must not.
func (v *visit) logIn() (page, error) {
	if v.r.Method != http.MethodPost {
		link := v.query("link")
		if strings.Contains(link, "_") { // a token does not belong in an address, where another site could put its own
			link = ""
		}
		p := v.loginPage("/", link, "")
		p.status = http.StatusOK
		return p, nil
	}
	if !v.limits.allow(engine.Login{}, v.address()) {
		return page{}, errTooFast
	}
	offered, next := strings.TrimSpace(v.r.PostForm.Get("secret")), v.r.PostForm.Get("next")
	if _, code, pasted := strings.Cut(offered, "?link="); pasted {
		offered = code
	}
	made, err := v.fleet.LogIn(v.ctx(), offered)
	if errors.Is(err, engine.ErrNoLogin) {
		return v.loginPage(next, "", err.Error()), nil
	} else if err != nil {
		return page{}, err
	}
	v.login = made
	v.limits.know(made)
	if v.setCookie(made.Secret, engine.LoginLife); failpoint.Off(failpoint.OwnRedirect) && next != "" {
		return page{goTo: next}, nil
	}
	return page{goTo: v.href(ownPage(next))}, nil
}

// ownPage is next if that is a page which only shows something, and otherwise the first.
func ownPage(next string) string {
	u, err := url.ParseRequestURI(next)
	if err != nil || !strings.HasPrefix(next, "/agents") || strings.HasSuffix(u.Path, "/undo") || strings.Contains(u.Path+"/", "/../") || strings.Contains(u.Path, `\`) {
		return "/"
	}
	return u.RequestURI()
}

func (v *visit) setCookie(secret string, life time.Duration) {
	path := v.href("/")
	if failpoint.Off(failpoint.CookiePath) {
		path = "/"
	}
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: secret, Path: path, MaxAge: int(life.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.r.TLS != nil || strings.HasPrefix(v.r.Header.Get("Origin"), "https://"),
	})
}

func (v *visit) logOut() (page, error) {
	var err error
	if v.r.PostForm.Has("everyone") {
		err = v.fleet.LogOutEveryone(v.ctx(), v.person)
	} else {
		err = v.fleet.LogOut(v.ctx(), v.login)
	}
	if err == nil {
		v.setCookie("", -time.Second)
	}
	return page{goTo: v.href("/")}, err // which finds the key dead, so that the script forgets it
}

// loginPage stands in for the page next. Its script goes on to that page, if the browser knows a key.
func (v *visit) loginPage(next, link, complaint string) page {
	p := page{status: http.StatusUnauthorized, title: "Log in"}
	var told markup.HTML
	if next = ownPage(next); complaint != "" {
		told = fill(`<p class="complaint" role="alert">%s</p>`, complaint)
	} else if v.r.Method == http.MethodPost {
		told = `<p class="complaint" role="alert">Your login has ended, so nothing was done.</p>`
	} else if v.login.Key != "" {
		told = `<p role="status">This browser is no longer logged in. A login ends at a logout, here or elsewhere, when its token is revoked, or after 7 days.</p>`
	}
	if link == "" {
		p.marks = fill(` data-next="%s" data-dead="%s"`, next, v.login.Key)
	}
	field := markup.HTML(`<label for="secret">Login link or token</label><input id="secret" name="secret" type="password" required autofocus autocomplete="current-password">`)
	if link != "" {
		field = fill(`<p>This link lets you in once.</p><input type="hidden" name="secret" value="%s" data-link>`, link)
	}
	p.body = fill(`<form class="card prose" method="post" action="%s/login">%s<input type="hidden" name="next" value="%s">%s<button class="primary">Log in</button></form>
<div class="prose aside"><p>For a new link, run this where the store is:</p><p><code>backstay serve --login</code></p>
<p>A token of the API works too, if its scope is operator or read.</p></div>`, v.prefix, told, next, field)
	return p
}
