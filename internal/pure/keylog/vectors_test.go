package keylog_test

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/backstay/backstay/internal/pure/keylog"
)

var update = flag.Bool("update", false, "write the vectors again")

const vectorFile = "../../../docs/identity-vectors.txt"

// A change here is a change of format: logs that exist would no longer verify.
func TestTheManualsVectorsAreWhatTheCodeMakes(t *testing.T) {
	var master keylog.Secret
	for i := range master {
		master[i] = byte(i)
	}
	first, run := found(master), signer(7)
	delegation := first.Delegate(first.keys.Working.Signer(), run.Key(), 1, start)
	statement := keylog.Statement{From: first.ID, At: start, ID: keylog.Tag{1}, SHA256: sha256.Sum256([]byte("hello\n"))}.Sign(run, keylog.OfFile)
	o := must(first.try(keylog.Draft{Role: keylog.Next, Secret: first.keys.Next}, keylog.Seal{Signed: []keylog.Tag{statement.Digest().Tag()}}))
	o = o.restored(keylog.Change{}).rotated(keylog.Change{Guardians: guardians()})
	o.now = o.now.Add(30 * 24 * time.Hour)
	o = o.recovered(keylog.Secret{10})

	want := fmt.Sprintf(`# Test vectors for identity-formats.md. These secrets are public: use them for nothing else.
# "Key n" has the seed that is the byte n and 31 zeros. The guardians have the keys 1 to 3, the relays
# 4 to 6, and the run 7. The recovery's new master secret is the byte 10 and 31 zeros.
#
# master secret   %x
# working seed 0  %x
# link 1          %x
# id              %s
#
# A signature of "hello" and a newline:
# %s
# %s
#
# The key log: an inception, a rotation that lists that signature, a restore, guardians, and their recovery.
%s`, master[:], first.keys.Working[:], first.keys.Next[:], o.ID, delegation, statement, keylog.Text(o.Lines...))
	if *update {
		must(0, os.WriteFile(vectorFile, []byte(want), 0o644))
	}
	text := must(os.ReadFile(vectorFile))
	l, err := keylog.Parse(text)
	if string(text) != want || err != nil {
		t.Fatalf("%v: the code makes:\n%s", err, want)
	}
	if standing, why := l.Judge(must(keylog.OpenDelegation(delegation)), keylog.Evidence{Tag: statement.Digest().Tag()}); standing != keylog.Valid {
		t.Error(why)
	}
}
