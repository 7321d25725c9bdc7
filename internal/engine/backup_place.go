package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/backstay/backstay/internal/capabilities/backup"
	"github.com/backstay/backstay/internal/pure/config"
	"github.com/backstay/backstay/internal/storage/object"
	"github.com/backstay/backstay/internal/system/workspace"
)

// Shelf says where backups are. What it leaves empty comes from the [backup] table, if there is one.
type Shelf struct {
	// Path is an absolute folder, or s3://BUCKET/PREFIX.
	Path                              string
	Endpoint, Region, CredentialsFile string
}

// shelf is a Shelf filled in, with what its relative paths and variables are read from.
type shelf struct {
	config.Backup
	dir string
	env Environ
}

// over lays the shelf over an agent's table. e may be nil.
func (s Shelf) over(e *Engine, env Environ) shelf {
	full := shelf{env: env}
	if e != nil {
		full.Backup, full.dir = e.pinned().Config.Backup, e.root
	}
	full.To, full.Region, full.CredentialsFile = cmp.Or(s.Path, full.To), cmp.Or(s.Region, full.Region), cmp.Or(s.CredentialsFile, full.CredentialsFile)
	full.Endpoint = cmp.Or(s.Endpoint, full.Endpoint, env.Get("AWS_ENDPOINT_URL_S3"), env.Get("AWS_ENDPOINT_URL"))
	return full
}

func (s shelf) path(name string) string {
	if rest, inHome := strings.CutPrefix(name, "~/"); inHome && s.env.Get("HOME") != "" {
		name = filepath.Join(s.env.Get("HOME"), rest)
	}
	return resolved(workspace.Under(s.dir, name))
}

// resolved is the one spelling of a path whose end may not exist yet.
func resolved(path string) string {
	path, _ = filepath.Abs(path)
	if whole, err := workspace.Canonical(path); err == nil || path == filepath.Dir(path) {
		return cmp.Or(whole, path)
	}
	return filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
}

// String is what the destination is known by in the store.
func (s shelf) String() string {
	if bucket, prefix, _ := config.SplitBucket(s.To); bucket != "" {
		return (&object.Bucket{Name: bucket, Prefix: prefix}).String()
	}
	return s.path(s.To)
}

func (s shelf) open() (object.Store, error) {
	bucket, prefix, err := config.SplitBucket(s.To)
	switch {
	case s.To == "":
		return nil, errors.New("no place for backups is set.\nName a folder or a bucket with --to or --from, or as to under [backup] in " + config.FileName)
	case err != nil:
		return nil, fmt.Errorf("the place for backups %w", err)
	case bucket == "":
		return object.Folder(s.path(s.To)), nil
	case s.Endpoint == "":
		return nil, fmt.Errorf("%s has no endpoint, and backstay assumes none.\nGive it with --endpoint, AWS_ENDPOINT_URL, or endpoint under [backup]", s)
	}
	b := &object.Bucket{Name: bucket, Prefix: prefix, Region: cmp.Or(s.Region, s.env.Get("AWS_REGION"), "us-east-1")}
	if b.Endpoint, err = config.Endpoint(s.Endpoint); err != nil {
		return nil, fmt.Errorf("the endpoint %w", err)
	}
	b.Credentials, err = s.credentials()
	return b, err
}

func (s shelf) credentials() (object.Credentials, error) {
	access, secret := cmp.Or(s.AccessKeyEnv, "AWS_ACCESS_KEY_ID"), cmp.Or(s.SecretKeyEnv, "AWS_SECRET_ACCESS_KEY")
	if s.CredentialsFile == "" {
		c := object.Credentials{AccessKey: strings.TrimSpace(s.env.Get(access)), SecretKey: strings.TrimSpace(s.env.Get(secret))}
		if s.AccessKeyEnv == "" { // a token belongs to the keys beside it
			c.Token = s.env.Get("AWS_SESSION_TOKEN")
		}
		if c.AccessKey == "" || c.SecretKey == "" {
			return c, fmt.Errorf("there are no credentials for %s.\nSet %s and %s, or name a file with --credentials or credentials_file", s, access, secret)
		}
		return c, nil
	}
	data, err := readAtMost(s.path(s.CredentialsFile), maxKeyFileBytes)
	c := object.ParseCredentials(data, cmp.Or(s.env.Get("AWS_PROFILE"), "default"))
	if err != nil || c.AccessKey == "" || c.SecretKey == "" {
		return c, fmt.Errorf("%s gives no credentials: %w.\nPut the lines aws_access_key_id = … and aws_secret_access_key = … in it",
			s.CredentialsFile, cmp.Or(err, errors.New("a key is missing, or is under another profile")))
	}
	return c, nil
}

const maxKeyFileBytes = 1 << 20

// readKey takes a pipe too, so that a key can come from a password manager and touch no disk.
func readKey(path string) (key backup.Key, err error) {
	file, err := os.Open(path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxKeyFileBytes))
	}
	if err == nil {
		key, err = backup.ParseKey(data)
	}
	if err != nil {
		return nil, fmt.Errorf("the key cannot be used: %w.\nGive --key-file the file that backstay backup keygen, or age-keygen, wrote", err)
	}
	return key, nil
}

// NewBackupKey writes a new key to a file that does not exist, and returns its recipient.
func NewBackupKey(path string) (recipient string, err error) {
	text, recipient, err := backup.NewKey()
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return "", fmt.Errorf("%s exists, and may be the only key to earlier backups. It was left as it is.\nName another file", path)
	}
	if err == nil {
		_, err = file.Write(text)
		if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
			_ = os.Remove(path)
		}
	}
	if err != nil {
		return "", fmt.Errorf("no key was made: %w.\nName a file in a folder that exists and has room", err)
	}
	return recipient, nil
}
