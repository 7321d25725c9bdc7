package config

import (
	"errors"
	"strings"
)

// Place is where the machines of an agent share its checkpoints. It names credentials, and never holds them.
type Place struct {
	To              string `json:"to,omitempty"`
	Endpoint        string `json:"endpoint,omitempty"`
	Region          string `json:"region,omitempty"`
	CredentialsFile string `json:"credentials_file,omitempty"`
	AccessKeyEnv    string `json:"access_key_env,omitempty"`
	SecretKeyEnv    string `json:"secret_key_env,omitempty"`
}

// AsBackup gives the keys that [backup] has too.
func (p Place) AsBackup() Backup {
	return Backup{To: p.To, Endpoint: p.Endpoint, Region: p.Region, CredentialsFile: p.CredentialsFile, AccessKeyEnv: p.AccessKeyEnv, SecretKeyEnv: p.SecretKeyEnv}
}

// InBucket is false of a folder.
func (p Place) InBucket() bool { return strings.Contains(p.To, "://") }

func (p *Place) set(key string, v value) error {
	b := p.AsBackup()
	err := b.setText(key, v)
	*p = Place{b.To, b.Endpoint, b.Region, b.CredentialsFile, b.AccessKeyEnv, b.SecretKeyEnv}
	if err == nil && key == "to" && !p.InBucket() && !strings.HasPrefix(p.To, "/") {
		return errors.New(`must be the same place on every machine: a bucket as in "s3://bucket/prefix", or the absolute path of a shared folder`)
	}
	return err
}

func (d *decoder) validatePlace() error {
	if c := d.config.Checkpoints; c.Place.To == "" && (c.Place != Place{} || c.Every > 0) {
		return d.tables["checkpoints"][0].mistakeIn("to", errors.New(`to is missing; add the place that the machines share, as in to = "s3://bucket/prefix"`))
	}
	return nil
}
