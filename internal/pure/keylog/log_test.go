package keylog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/backstay/backstay/internal/pure/keylog"
)

const start = keylog.Time(1_800_000_000_000)

// owner has a log and all its secrets.
type owner struct {
	keylog.Log
	master keylog.Secret
	keys   keylog.Keys
	now    keylog.Time
}

func found(master keylog.Secret) owner {
	line, keys := keylog.Found(master)
	l, _ := keylog.Log{}.Extend(line)
	return owner{l, master, keys, start}
}

func (o owner) try(d keylog.Draft, past keylog.Seal) (_ owner, err error) {
	o.now += 1000
	if o.Log, err = o.Extend(o.Sign(d, o.now, past)); d.Role == keylog.Master {
		o.master = d.Secret
	}
	o.keys = d.Keys()
	return o, err
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (o owner) rotated(c keylog.Change) owner {
	return must(o.try(keylog.Draft{Role: keylog.Next, Secret: o.keys.Next, Change: c}, keylog.Seal{}))
}

func (o owner) restored(c keylog.Change) owner {
	return must(o.try(keylog.Draft{Role: keylog.Master, Secret: o.master, Salt: keylog.Tag{byte(o.Events)}, Change: c}, keylog.Seal{}))
}

func signer(n byte) keylog.Signer { return keylog.Secret{n}.Signer() }

// The guardians have the keys 1 to 3, and the relays 4 to 6.
func guardians() *keylog.Guardians {
	g := &keylog.Guardians{Need: 2, Wait: (48 * time.Hour).Milliseconds()}
	for i, name := range []string{"a", "b", "c"} {
		g.Members, g.Relays = append(g.Members, keylog.Guardian{Name: name, Key: signer(byte(i + 1)).Key()}), append(g.Relays, signer(byte(i+4)).Key())
	}
	return g
}

func (o owner) proof(newMaster keylog.Secret, vouchers, relays []byte, waited time.Duration) *keylog.Proof {
	p := &keylog.Proof{Request: o.Ask(newMaster, o.now)}
	for _, n := range vouchers {
		p.Vouches = append(p.Vouches, keylog.Vouch(signer(n), p.Request, o.now))
	}
	for _, n := range relays {
		p.Receipts = append(p.Receipts, keylog.Waited(signer(n), p.Request, o.now, o.now.Add(waited)))
	}
	return p
}

func (o owner) recovered(newMaster keylog.Secret) owner {
	return must(o.try(keylog.Draft{Role: keylog.Master, Secret: newMaster, Proof: o.proof(newMaster, []byte{1, 3}, []byte{4, 5}, 48*time.Hour)}, keylog.Seal{}))
}

func anyOwner(t *rapid.T) owner {
	o := found(keylog.Secret{9}).rotated(keylog.Change{Guardians: guardians()})
	for i, step := range rapid.SliceOfN(rapid.IntRange(0, 4), 0, 5).Draw(t, "steps") {
		switch step {
		case 0:
			o = o.restored(keylog.Change{})
		case 1:
			o = o.recovered(keylog.Secret{10, byte(i)})
		default:
			o = o.rotated(keylog.Change{Veto: step == 2})
		}
	}
	return o
}

func TestTheMasterSecretGivesThePresentKeysAndTheIDNeverChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := anyOwner(t)
		parsed, err := keylog.Parse([]byte("\ufeff# a log\r\n" + strings.ReplaceAll(keylog.Text(o.Lines...), "\n", " \r\n\r\n")))
		keys, ok := parsed.Derive(o.master)
		if err != nil || parsed.ID != found(keylog.Secret{9}).ID || !ok || keys != o.keys || must(keylog.Trusted(o.Lines)).Basis != parsed.Basis {
			t.Fatal(err, parsed.State)
		}
	})
}

func TestAnyChangeToALogShows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := anyOwner(t)
		text := []byte(keylog.Text(o.Lines...))
		text[rapid.IntRange(0, len(text)-2).Draw(t, "place")] ^= byte(rapid.IntRange(1, 127).Draw(t, "bits"))
		if l, err := keylog.Parse(text); err == nil && l.Shared(o.Log) < l.Events {
			t.Fatalf("it was taken:\n%s", text)
		}
	})
}

func TestNoWorkingKeyCanExtendOrForkALog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := anyOwner(t)
		at := o.Before(rapid.IntRange(1, o.Events).Draw(t, "place"))
		for _, role := range []keylog.Role{keylog.Working, keylog.Next, keylog.Master} {
			if _, err := at.Extend(at.Sign(keylog.Draft{Role: role, Secret: o.keys.Working}, start, keylog.Seal{})); err == nil {
				t.Fatalf("it was taken as the %s secret", role)
			}
		}
		if _, err := at.Extend(at.Sign(keylog.Draft{Role: keylog.Next, Secret: o.keys.Next}, start, keylog.Seal{})); (err == nil) != (at.Events == o.Events) {
			t.Fatalf("the next key, at event %d of %d: %v", at.Events, o.Events, err)
		}
	})
}

func TestARecoveryNeedsItsGuardiansItsRelaysAndItsWait(t *testing.T) {
	o, heir, wait := found(keylog.Secret{9}).rotated(keylog.Change{Guardians: guardians()}), keylog.Secret{10}, 48*time.Hour
	good := o.proof(heir, []byte{1, 2}, []byte{4, 6}, wait)
	for want, c := range map[string]struct {
		owner
		*keylog.Proof
	}{
		"":                    {o.rotated(keylog.Change{}), good},
		"vetoed":              {o.rotated(keylog.Change{Veto: true}), good},
		"have acted since":    {o.restored(keylog.Change{}), good},
		"1 guardian":          {o, o.proof(heir, []byte{1}, []byte{4, 6}, wait)},
		"given twice":         {o, o.proof(heir, []byte{1, 1}, []byte{4, 6}, wait)},
		"no guardian":         {o, o.proof(heir, []byte{1, 4}, []byte{4, 6}, wait)},
		"1 relay":             {o, o.proof(heir, []byte{1, 2}, []byte{4, 4}, wait)},
		"not named":           {o, o.proof(heir, []byte{1, 2}, []byte{4, 7}, wait)},
		"less than the":       {o, o.proof(heir, []byte{1, 2}, []byte{4, 6}, wait-time.Second)},
		"vouched for another": {o, o.proof(keylog.Secret{11}, []byte{1, 2}, []byte{4, 6}, wait)},
		"not a vouch":         {o, &keylog.Proof{Request: good.Request, Vouches: good.Receipts}},
	} {
		if _, err := c.try(keylog.Draft{Role: keylog.Master, Secret: heir, Proof: c.Proof}, keylog.Seal{}); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestARecoveryIsFlaggedIfItsWaitOrItsGuardiansAreTooNew(t *testing.T) {
	o := found(keylog.Secret{9}).rotated(keylog.Change{Guardians: guardians()})
	seasoned := o
	seasoned.now = o.now.Add(100 * time.Hour)
	for why, got := range map[string][]keylog.Recovered{
		"":               seasoned.recovered(keylog.Secret{10}).PastRecoveries(24 * time.Hour),
		"left 48h":       seasoned.recovered(keylog.Secret{10}).PastRecoveries(72 * time.Hour),
		"had been named": o.recovered(keylog.Secret{10}).PastRecoveries(24 * time.Hour),
	} {
		if len(got) != 1 || got[0].TooFast != (why != "") || !strings.Contains(got[0].Why, why) || got[0].WaitedSeconds != 48*3600 {
			t.Errorf("want %q, got %+v", why, got)
		}
	}
}

func TestOfTwoBranchesTheFirstSeenStandsUnlessTheMasterSecretOverrulesIt(t *testing.T) {
	o := found(keylog.Secret{9}).rotated(keylog.Change{Guardians: guardians()})
	thief, honest, restored := o.rotated(keylog.Change{Veto: true}), o.rotated(keylog.Change{}), o.rotated(keylog.Change{}).restored(keylog.Change{Veto: true})
	final := o.restored(keylog.Change{Successor: found(keylog.Secret{8}).ID})
	for name, c := range map[string]struct {
		held, offered, kept owner
		settled             bool
	}{
		"two next keys":        {thief, honest, thief, false},
		"the master overrules": {thief, restored, restored, true},
		"but not by chance":    {thief, o.restored(keylog.Change{}), thief, false},
		"and stays":            {restored, thief, restored, true},
		"but not guardians":    {o.recovered(keylog.Secret{10}), restored, o.recovered(keylog.Secret{10}), false},
		"nor its own last":     {final, restored, final, false},
	} {
		if kept, fork := c.held.Meet(c.offered.Log); kept.Last != c.kept.Last || fork == nil || !kept.Proves(*fork) || kept.Settles(*fork) != c.settled {
			t.Errorf("%s: %+v", name, fork)
		}
	}
	if honest.Proves(keylog.Fork{Seq: 2, Other: honest.Lines[2]}) || honest.Proves(keylog.Fork{Seq: 2, Other: honest.Lines[1]}) {
		t.Error("a fork was made up")
	}
	if _, err := final.try(keylog.Draft{Role: keylog.Master, Secret: final.master}, keylog.Seal{}); err == nil {
		t.Error("a final deprecation was taken back")
	}
}

func FuzzParse(f *testing.F) {
	o := found(keylog.Secret{9}).rotated(keylog.Change{Guardians: guardians()}).recovered(keylog.Secret{10}).restored(keylog.Change{})
	for n := range o.Events {
		f.Add([]byte(keylog.Text(o.Lines[:n+1]...)))
	}
	f.Add([]byte(keylog.Text(o.Delegate(signer(1), signer(2).Key(), 1, start), keylog.Statement{From: o.ID, Body: []byte("hi")}.Sign(signer(2), keylog.Mail))))
	f.Fuzz(func(t *testing.T, text []byte) {
		if l, err := keylog.Parse(text); err == nil && l.Shared(o.Log) != l.Events {
			t.Fatalf("a log was made up: %s", text)
		}
		_, _, _ = keylog.ParseSecret(text)
		for _, line := range keylog.Lines(text) {
			d, _ := keylog.OpenDelegation(line)
			if _, err := d.Open(line); err == nil {
				t.Fatalf("one line passed for two kinds: %s", line)
			}
			if standing, _ := o.Judge(d, keylog.Evidence{}); standing == keylog.Valid {
				t.Fatalf("a delegation was made up: %s", line)
			}
		}
	})
}
