// Package shamir runs shamir-mnemonic, SatoshiLabs' reference implementation of
// SLIP-39, with the Python interpreter that BACKSTAY_TEST_SHAMIR names.
package shamir

import (
	"encoding/hex"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

// Combine recovers a secret that has no passphrase. The reference takes exactly a
// threshold of shares, each as bare words.
func Combine(t testing.TB, shares []string) []byte {
	t.Helper()
	secret, err := hex.DecodeString(python(t, `print(s.combine_mnemonics(sys.argv[1:]).hex())`, shares...))
	if err != nil {
		t.Fatal(err)
	}
	return secret
}

// Split makes one group of shares with no passphrase.
func Split(t testing.TB, secret []byte, threshold, count int) []string {
	t.Helper()
	const code = `k, n, h = sys.argv[1:]; print(*s.generate_mnemonics(1, [(int(k), int(n))], bytes.fromhex(h))[0], sep="\n")`
	return strings.Split(python(t, code, strconv.Itoa(threshold), strconv.Itoa(count), hex.EncodeToString(secret)), "\n")
}

func python(t testing.TB, code string, args ...string) string {
	t.Helper()
	interpreter := os.Getenv("BACKSTAY_TEST_SHAMIR")
	if interpreter == "" {
		rig.Skip(t, "BACKSTAY_TEST_SHAMIR does not name a Python that has shamir-mnemonic")
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), interpreter, append([]string{"-c", "import sys, shamir_mnemonic as s; " + code}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("shamir-mnemonic: %v\n%s", err, stderr.String())
	}
	return strings.TrimSpace(string(out))
}
