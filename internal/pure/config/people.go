package config

// This file reads the tables that say how a person is asked and told.

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/internal/pure/notice"
)

func (e *Escalation) set(key string, v value) (err error) {
	if key == "confidence" {
		e.Confidence, err = v.fraction()
		return err
	}
	if e.Timeout, err = v.positiveDuration(); e.Timeout > model.MaxLifetime {
		err = errors.New(`must be at most a year, "8760h"`)
	}
	return err
}

func (c *Config) setMode(key string, v value) error {
	mode, err := oneOf(v, model.Invisible, model.Transparent, model.Participatory, model.HonestFailure)
	if mode == model.Participatory && !model.Topic(key).Asks() {
		return errors.New(`leaves nothing to answer, so it cannot be "participatory"; use "transparent"`)
	}
	if c.Modes == nil {
		c.Modes = model.Modes{}
	}
	c.Modes[model.Topic(key)] = mode
	return err
}

func setChannel(c *notice.Channel, key string, v value) (err error) {
	switch key {
	case "kind":
		c.Kind, err = oneOf(v, notice.Webhook, notice.Slack, notice.Ntfy, notice.Email, notice.Command)
	case "to":
		c.To, err = v.texts()
	default:
		field := map[string]*string{
			"name": &c.Name, "url": &c.URL, "url_file": &c.URLFile, "url_env": &c.URLEnv, "secret_file": &c.SecretFile,
			"secret_env": &c.SecretEnv, "user": &c.User, "from": &c.From, "command": &c.Command,
		}[key]
		*field, err = v.text()
	}
	return err
}

// validateChannels also gives each channel the name that the outbox knows it by.
func (d *decoder) validateChannels() error {
	var names []string
	for i := range d.config.Channels {
		c, t := &d.config.Channels[i], d.tables["notify"][i]
		if key, err := c.Validate(); err != nil {
			return t.mistakeIn(key, err)
		}
		if slices.Contains(names, c.Name) {
			return t.mistakeIn("name", fmt.Errorf("two channels are named %q; rename one", c.Name))
		}
		if c.Name == "" {
			c.Name = string(c.Kind)
			for n := 2; slices.Contains(names, c.Name); n++ {
				c.Name = fmt.Sprintf("%s-%d", c.Kind, n)
			}
		}
		names = append(names, c.Name)
	}
	return nil
}

func (s *Serve) set(key string, v value) error {
	text, err := v.text()
	if text = strings.TrimSpace(text); err != nil {
		return err
	}
	if key == "listen" {
		s.Listen = text
		colon := strings.LastIndexByte(text, ':')
		if port, err := strconv.ParseUint(text[colon+1:], 10, 16); err != nil || port == 0 || colon < 0 || strings.Contains(text, "/") {
			return errors.New(`must be an address and a port, such as "127.0.0.1:7807"`)
		}
		return nil
	}
	s.URL = strings.TrimRight(text, "/")
	return CheckPublicURL(text)
}

// CheckPublicURL refuses what cannot begin a link to the listener.
func CheckPublicURL(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.ContainsAny(text, "?# ") {
		return errors.New(`must be where people reach the listener, such as "https://backstay.example.com", with no password or query`)
	}
	return nil
}

func (d *decoder) validateServe() error {
	s := d.config.Serve
	if len(d.tables["serve"]) == 0 {
		return nil
	}
	t := d.tables["serve"][0]
	address, _ := netip.ParseAddrPort(s.Listen)
	switch {
	case s.Listen == "" && s.URL != "":
		return t.mistakeIn("url", errors.New(`listen is missing; add listen = "127.0.0.1:7807"`))
	case s.URL == "" && (strings.HasPrefix(s.Listen, ":") || address.Addr().IsUnspecified()):
		return t.mistakeIn("listen", errors.New("listen names every address, so a link cannot use it; add url, where people reach it"))
	}
	return nil
}
