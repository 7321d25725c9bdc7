package codex

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/backstay/backstay/internal/doors/hook"
)

type object = map[string]any

// withAppServer starts Codex's app server, and gives it to use with the hooks that it lists.
func withAppServer(ctx context.Context, t *hook.Trial, flags []string, use func(*appServer, listing) error) error {
	cmd := t.Command(ctx, append([]string{"app-server"}, flags...)...)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	defer func() { _, _ = in.Close(), cmd.Wait() }()
	server := &appServer{in: in, raw: out, out: json.NewDecoder(out)}
	var listed struct{ Data []listing }
	server.ask("initialize", object{"clientInfo": object{"name": "backstay", "version": "1"}}, new(any))
	if server.ask("hooks/list", object{"cwds": []string{t.Dir}}, &listed); server.err != nil || len(listed.Data) == 0 {
		return errors.Join(errors.New("its app server lists no hooks"), server.err)
	}
	return use(server, listed.Data[0])
}

// appServer speaks JSON-RPC, a message a line. After an error it does nothing.
type appServer struct {
	in   io.Writer
	raw  io.Reader
	out  *json.Decoder
	last int
	err  error
}

func (s *appServer) ask(method string, params, result any) {
	if s.last++; s.err == nil {
		s.err = json.NewEncoder(s.in).Encode(object{"id": s.last, "method": method, "params": params})
	}
	for s.err == nil {
		var m struct {
			ID     any
			Method string
			Result json.RawMessage
			Error  *struct{ Message string }
		}
		switch s.err = s.out.Decode(&m); {
		case s.err != nil || m.Method != "" || m.ID != float64(s.last):
		case m.Error != nil:
			s.err = fmt.Errorf("%s: %s", method, m.Error.Message)
		default:
			s.err = json.Unmarshal(m.Result, result)
			return
		}
	}
}

// ignore reads all that follows, so that the server is never held up.
func (s *appServer) ignore() { _, _ = io.Copy(io.Discard, s.raw) }
