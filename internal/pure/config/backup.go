package config

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
	"time"

	"filippo.io/age"
)

// Backup is the [backup] table. It names credentials, and never holds them.
type Backup struct {
	To         string        `json:"to,omitempty"`
	Recipients []string      `json:"recipients,omitempty"`
	Every      time.Duration `json:"every,omitempty"`
	Keep       int           `json:"keep,omitempty"`
	StaleAfter time.Duration `json:"stale_after,omitempty"`
	// WithoutHost leaves out the state of the host whose workspace this is.
	WithoutHost bool `json:"without_host,omitempty"`

	Endpoint        string `json:"endpoint,omitempty"`
	Region          string `json:"region,omitempty"`
	CredentialsFile string `json:"credentials_file,omitempty"`
	AccessKeyEnv    string `json:"access_key_env,omitempty"`
	SecretKeyEnv    string `json:"secret_key_env,omitempty"`
}

// Interval is the time between two backups under a run.
func (b Backup) Interval() time.Duration { return cmp.Or(b.Every, time.Hour) }

// KeepLast is how many backups are kept.
func (b Backup) KeepLast() int { return cmp.Or(b.Keep, 48) }

// FreshFor is the age past which the newest backup is stale.
func (b Backup) FreshFor() time.Duration {
	return cmp.Or(b.StaleAfter, max(24*time.Hour, 3*b.Interval()))
}

func (b *Backup) set(key string, v value) (err error) {
	switch key {
	case "recipients":
		b.Recipients, err = v.texts()
		for i := 0; i < len(b.Recipients) && err == nil; i++ {
			b.Recipients[i], err = Recipient(b.Recipients[i])
		}
	case "every":
		b.Every, err = v.positiveDuration()
	case "stale_after":
		b.StaleAfter, err = v.positiveDuration()
	case "host_state":
		var wanted bool
		wanted, err = v.boolean()
		b.WithoutHost = !wanted
	case "keep":
		if b.Keep, err = v.count(); err != nil {
			err = errors.New("must be a whole number from 1 to 100,000")
		}
	default:
		err = b.setText(key, v)
	}
	return err
}

func (b *Backup) setText(key string, v value) error {
	text, err := v.text()
	text = strings.TrimSpace(text)
	*map[string]*string{
		"to": &b.To, "endpoint": &b.Endpoint, "region": &b.Region,
		"credentials_file": &b.CredentialsFile, "access_key_env": &b.AccessKeyEnv, "secret_key_env": &b.SecretKeyEnv,
	}[key] = text
	switch {
	case err != nil:
	case key == "to":
		_, _, err = SplitBucket(text)
	case key == "endpoint":
		_, err = Endpoint(text)
	case strings.HasSuffix(key, "_env") && (strings.Trim(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" || strings.HasPrefix(text, "AKIA")):
		err = errors.New(`takes the name of a variable, such as "BACKUP_SECRET_KEY", and not its value`)
	}
	return err
}

// Recipient checks an age recipient. Its errors go on from the setting's name, and never quote it.
func Recipient(text string) (string, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if strings.Contains(text, "age-secret-key-") {
		return "", errors.New("holds a secret key; keep that elsewhere, and give its public recipient, which begins with age1")
	}
	if parsed, err := age.ParseRecipients(strings.NewReader(text)); err != nil || len(parsed) != 1 || strings.Contains(text, "\n") {
		return "", errors.New("holds what is not an age recipient, or is mistyped; one begins with age1, and backstay backup keygen makes one")
	}
	return text, nil
}

// SplitBucket reads a destination. bucket is empty for a folder.
func SplitBucket(to string) (bucket, prefix string, err error) {
	scheme, rest, isURL := strings.Cut(to, "://")
	bucket, prefix, _ = strings.Cut(rest, "/")
	malformed := bucket == "" || strings.ContainsAny(bucket, "@:?# ") || strings.Contains("/"+rest+"/", "/../")
	if isURL && (!strings.EqualFold(scheme, "s3") || malformed) || strings.HasPrefix(to, "s3:") && !isURL {
		return "", "", errors.New(`must be a folder, or a bucket as in "s3://bucket/prefix", with no credentials or endpoint in it`)
	}
	return bucket, strings.Trim(prefix, "/"), nil
}

// Endpoint reads the address of an S3 service.
func Endpoint(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(text, "?# ") {
		return nil, errors.New(`must be the address of an S3 service, such as "https://s3.example.com", with no password or query`)
	}
	return u, nil
}

func (d *decoder) validateBackup() error {
	if len(d.tables["backup"]) == 0 {
		return nil
	}
	switch b, t := d.config.Backup, d.tables["backup"][0]; {
	case len(b.Recipients) == 0:
		return t.mistakeIn("recipients", errors.New("recipients is missing; make a key, and get its recipient, with: backstay backup keygen FILE"))
	case b.To == "" && b.Every+b.StaleAfter > 0:
		return t.mistakeIn("to", errors.New(`to is missing; add a folder or a bucket, as in to = "/mnt/backups"`))
	case b.FreshFor() <= b.Interval():
		return t.mistakeIn("stale_after", errors.New("stale_after must be longer than every, which is 1h unless set"))
	}
	return nil
}
