//go:build linux

package failover_test

import (
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/backstay/backstay/test/rig"
)

func TestManualsFenceInSQL(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/failover.md")
	must(t, err)
	_, recipe, _ := strings.Cut(string(manual), "```sql\n")
	recipe, _, _ = strings.Cut(recipe, "```")
	url := rig.Postgres(t)
	rig.SQL(t, url, recipe+"CREATE TABLE orders (epoch bigint)")
	session := func() func(string) error {
		conn, err := pgconn.Connect(t.Context(), url)
		must(t, err)
		t.Cleanup(func() { _ = conn.Conn().Close() })
		return func(sql string) error { return conn.Exec(t.Context(), sql).Close() }
	}
	old, newer := session(), session()
	must(t, old("BEGIN; SELECT pass_fence('a', 1); COMMIT"))
	must(t, old("BEGIN; SELECT pass_fence('a', 1)"))

	// The fence cannot be raised between an old run's check and its commit.
	raised := make(chan error, 1)
	go func() { raised <- newer("SELECT pass_fence('a', 2)") }()
	rig.Empty(t).Await("the newer run", func() bool {
		return len(raised) > 0 || rig.SQL(t, url, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") == "1"
	})
	want(t, "raised beside an open write", len(raised), 0)
	must(t, old("INSERT INTO orders VALUES (1); COMMIT"))
	must(t, <-raised)

	for _, level := range []string{"READ COMMITTED", "SERIALIZABLE"} {
		if err := session()("BEGIN ISOLATION LEVEL " + level + "; SELECT pass_fence('a', 1); INSERT INTO orders VALUES (1); COMMIT"); err == nil || !strings.Contains(err.Error(), "stale") {
			t.Errorf("a stale write under %s: %v", level, err)
		}
	}
	must(t, old("SELECT pass_fence('other', 1)"))
	must(t, newer("BEGIN; SELECT pass_fence('a', 2); INSERT INTO orders VALUES (2); COMMIT"))
	want(t, "orders", rig.SQL(t, url, "SELECT string_agg(epoch::text, ' ' ORDER BY epoch) FROM orders"), "1 2")
}
