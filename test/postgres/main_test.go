// Package postgres tests the promises that a store in PostgreSQL adds, with real servers.
package postgres

import (
	"os"
	"strings"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m.Run)) }

func send(w *rig.World, key string) rig.Result {
	return w.Backstay("do", "--key", key, "--", "sh", "-c", "echo sent >>effects; echo receipt")
}

func TestOnlyInitMakesAStoreAndOnlyInAnEmptyDatabase(t *testing.T) {
	t.Parallel()
	w := rig.OnDatabase(t, rig.Postgres(t))
	send(w, "k").Want(125, "holds no store")
	if n := rig.SQL(t, w.Database, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"); n != "0" {
		t.Fatalf("%s tables were made", n)
	}
	rig.SQL(t, w.Database, "CREATE TABLE customers (id int)")
	w.Backstay("init").Want(125, "not backstay's")
	rig.SQL(t, w.Database, "DROP TABLE customers")
	w.Backstay("init").Want(0)
	send(w, "k").Want(0)
	send(w, "k").Want(0, "receipt", "not run again")
	w.Backstay("doctor").Want(0, "flushes its commits", "the hash chain holds")

	w.With("BACKSTAY_DB=").Backstay("status").Want(125, "another store")
	rig.SQL(t, w.Database, "UPDATE backstay_store SET version = version + 1")
	send(w, "k").Want(125, "Upgrade backstay")
	rig.SQL(t, w.Database, "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
	w.Backstay("init").Want(125, "no longer holds the store")
	rig.NewOnDatabase(t, w.Database)
	send(w, "k").Want(125, "no longer holds the store")
	w.WantLines("effects", 1)
}

func TestThePasswordIsNeverShownOrStored(t *testing.T) {
	t.Parallel()
	w := rig.NewOnDatabase(t, rig.Postgres(t))
	w.Backstay("do", "--key", "k", "--", "sh", "-c", `echo "$BACKSTAY_DB" `+rig.Password).Want(0)
	said := w.Sh(`backstay log k; backstay brief; backstay status --json; backstay doctor; grep -r . "$BACKSTAY_HOME"; ls -lR "$BACKSTAY_HOME"`).Stdout +
		rig.SQL(t, w.Database, "SELECT record || convert_from(output, 'UTF8') || (SELECT string_agg(detail, '') FROM events) FROM actions")
	for _, change := range [][2]string{{"?", "x?"}, {"backstay:", "nobody:"}, {"disable", "wrong"}, {"@", "/@"}, {"@", "@x@"}, {"@", "%zz@"}, {"postgres:", "mysql:"}} {
		r := w.With("BACKSTAY_DB=" + strings.Replace(w.Database, change[0], change[1], 1)).Backstay("status").Want(125)
		said += r.Stdout + r.Stderr
	}
	if strings.Contains(said, rig.Password) {
		t.Error(said)
	}
}
