package failpoint

// The protections of the console.
const (
	// Login, switched off, takes every visitor for an operator.
	Login Protection = "login"
	// OneTimeLink, switched off, lets a login link be used again.
	OneTimeLink Protection = "one-time-link"
	// CookiePath, switched off, has a browser send the login to every path, and so to other ports.
	CookiePath Protection = "cookie-path"
	// SameOrigin, switched off, takes a form that another site has sent.
	SameOrigin Protection = "same-origin"
	// KnownHost, switched off, answers under any name.
	KnownHost Protection = "known-host"
	// PagePolicy, switched off, lets a page be framed, and load anything.
	PagePolicy Protection = "page-policy"
	// OwnRedirect, switched off, sends a browser wherever a login's form says.
	OwnRedirect Protection = "own-redirect"
	// RequestLimits, switched off, takes bodies of any size at any rate.
	RequestLimits Protection = "request-limits"
	// Escaping, switched off, puts others' text in a page as it is.
	Escaping Protection = "escaping"
	// AsShown, switched off, lets a decision fall on what has changed since it was shown.
	AsShown Protection = "as-shown"
)
