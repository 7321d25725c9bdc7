package notify_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/backstay/backstay/test/rig"
)

func TestEmailCarriesALinkThatApproves(t *testing.T) {
	rig.Need(t, "mailpit")
	smtp, api := rig.NotifyPorts.Free(t), rig.NotifyPorts.Free(t)
	s := newSite(t, fmt.Sprintf("[[notify]]\nkind = \"email\"\nurl = \"smtp://%s\"\nfrom = \"backstay@example.com\"\nto = [\"ops@example.com\"]", smtp))
	s.Start("mailpit", "--smtp", smtp, "--listen", api, "--disable-version-check", "--smtp-disable-rdns")
	s.Await("the mail server", func() bool {
		conn, err := net.Dial("tcp", api)
		return err == nil && conn.Close() == nil
	})
	s.hold("production")
	var mail struct{ Subject, Text string }
	s.Await("the mail", func() bool {
		r := s.open("http://" + api + "/api/v1/message/latest")
		return r.status == http.StatusOK && json.Unmarshal([]byte(r.body), &mail) == nil
	})
	if !strings.Contains(mail.Subject, "needs approval") || !strings.Contains(mail.Text, "./deploy.sh production") {
		t.Fatalf("got %+v", mail)
	}
	s.serve()
	s.press(regexp.MustCompile(`http://\S+`).FindString(mail.Text), "approve").want(http.StatusOK, "link sent to email")
	s.Backstay(deploy("production")...).Want(0)
	s.WantLines("deployed", 1)
}
