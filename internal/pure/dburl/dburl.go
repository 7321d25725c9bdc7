// Package dburl reads the URL of a database, and keeps its password out of whatever is printed.
package dburl

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
)

// URL names a PostgreSQL database. It prints as its host and name alone.
type URL struct{ whole, address, password string }

var errShape = errors.New("the database's URL is not like postgres://USER:PASSWORD@HOST:5432/NAME.\nCorrect BACKSTAY_DB, with any @ / ? # or % in the password written as %40 %2F %3F %23 or %25")

// Parse reads a URL. Its error quotes none of it.
func Parse(text string) (URL, error) {
	text = strings.TrimSpace(text) // as from a file with CRLF
	scheme, rest, _ := strings.Cut(text, "://")
	authority, rest, _ := strings.Cut(rest, "/")
	name, query, _ := strings.Cut(rest, "?")
	user, hosts, hasUser := strings.Cut(authority, "@")
	if !hasUser {
		user, hosts = "", authority
	}
	_, password, _ := strings.Cut(user, ":")
	password, badEscape := url.PathUnescape(password)
	settings, badQuery := url.ParseQuery(query)
	if hosts = cmp.Or(settings.Get("host"), hosts); settings.Has("port") {
		hosts += ":" + settings.Get("port")
	}
	// A second or late @ means that what looks like an address may be part of the password.
	if scheme != "postgres" && scheme != "postgresql" || hosts == "" || name == "" || cmp.Or(badEscape, badQuery) != nil ||
		strings.Contains(hosts+rest, "@") || strings.ContainsAny(authority, "?#") {
		return URL{}, errShape
	}
	return URL{text, hosts + "/" + cmp.Or(settings.Get("dbname"), name), cmp.Or(settings.Get("password"), password)}, nil
}

func (u URL) String() string { return u.address }

// Secret is the URL as it was given.
func (u URL) Secret() string { return u.whole }

// Secrets lists what is to be redacted. A short password could be any word, so it is known only inside the URL.
func (u URL) Secrets() []string {
	const distinctBytes = 12
	switch {
	case u.password == "":
		return nil
	case len(u.password) < distinctBytes:
		return []string{u.whole}
	}
	return []string{u.whole, u.password}
}
