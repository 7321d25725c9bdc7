package backup_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/pure/model"
	"github.com/backstay/backstay/test/rig"
)

func TestBackupAndRestoreThroughS3(t *testing.T) {
	rig.Need(t, "weed")
	t.Parallel()
	bucket, server := rig.Seaweed(t)
	old := anotherSite(t, "keep = 1", fmt.Sprintf("endpoint = %q", bucket.Endpoint), "credentials_file = '~/credentials'")
	const shelf = "s3://shelf/team a+b/releaser"
	old.Write("backstay.toml", strings.Replace(old.Read("backstay.toml"), old.shelf, shelf, 1))
	old.Backstay("apply").Want(0)
	old.shelf = shelf
	old.Backstay("backup").Want(model.ExitOwnFailure, "gives no credentials")
	old.must(os.WriteFile(filepath.Join(old.User, "credentials"), fmt.Appendf(nil,
		"[default]\r\naws_access_key_id = %s\r\naws_secret_access_key = %s\r\n[other]\naws_access_key_id = no\n", bucket.AccessKey, bucket.SecretKey), 0o600))
	big := noise(9 << 20)
	old.Write("big", big)
	old.backup()
	if again := old.backup(); again.Dropped != 1 || again.Uploaded > 8<<10 || len(again.Warnings) > 0 {
		t.Fatalf("%+v", again)
	}
	old.Backstay("backup", "verify", "--key-file", old.key).Want(0, "and restores")
	old.probed("after").Want(0)
	old.Sh(`! grep -rq ` + bucket.SecretKey + ` "$BACKSTAY_HOME"`).Want(0)

	s := old.lose()
	endpoint := "--endpoint=" + bucket.Endpoint.String()
	s.restore(endpoint).Want(model.ExitOwnFailure, "no credentials")
	s = s.on(s.With("AWS_ACCESS_KEY_ID="+bucket.AccessKey, "AWS_SECRET_ACCESS_KEY="+bucket.SecretKey))
	s.on(s.With("AWS_SECRET_ACCESS_KEY=mistyped")).restore(endpoint).Want(model.ExitOwnFailure, "403", "Check the credentials")
	s.restore(endpoint, "--from", "s3://absent").Want(model.ExitOwnFailure, "NoSuchBucket")
	s.restore(endpoint).Want(0)
	s.wantFile("big", big)
	s.probed("after").Want(0, "found after")
	s.wantEffects("after")

	server.Signal(syscall.SIGKILL)
	server.Wait()
	s.restore(endpoint, "--credentials", filepath.Join(old.User, "credentials")).Want(model.ExitOwnFailure, "cannot be reached")
}
