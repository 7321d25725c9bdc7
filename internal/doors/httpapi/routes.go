package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/backstay/backstay/internal/doors/api"
	"github.com/backstay/backstay/internal/engine"
	"github.com/backstay/backstay/internal/pure/model"
)

const (
	usualBodyBytes = 256 << 10
	largeBodyBytes = 8 << 20
)

// table is where routes are added.
type table struct {
	*Server
	huma.API
}

// ownProblems has the framework refuse in the API's one shape. It quotes no value, which may be a secret.
var ownProblems = sync.OnceFunc(func() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		for _, cause := range causes[:min(len(causes), 5)] {
			if detail, is := cause.(*huma.ErrorDetail); is { //nolint:errorlint // the framework wraps none
				message += "; " + detail.Message + " at " + detail.Location
			}
		}
		if status == http.StatusInternalServerError && strings.HasPrefix(message, "cannot read request body") {
			status = http.StatusBadRequest
		}
		return problem(status, api.Invalid, "%.1000s", message)
	}
})

func (s *Server) routes(mux *http.ServeMux) {
	ownProblems()
	config := huma.DefaultConfig("backstay", s.Version)
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil // its page of documentation would load from elsewhere
	config.FieldsOptionalByDefault, config.RejectUnknownQueryParameters = true, true
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		return strings.TrimPrefix(path.Base(t.PkgPath())+"."+huma.DefaultSchemaNamer(t, hint), "..")
	})
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	t := table{s, humago.New(mux, config)}

	get(t, api.Status())
	get(t, api.Brief())
	get(t, api.Log())
	get(t, api.Events())
	get(t, api.Rules())
	t.stream()

	post(t, api.Ask())
	post(t, api.Attend())
	post(t, api.Report())
	post(t, api.Look())
	post(t, api.Resolve())
	get(t, api.Actions())
	get(t, api.OpenKeys())

	post(t, api.Escalate())
	get(t, api.Awaited())
	post(t, api.Answer())
	post(t, api.Grant())
	get(t, api.Grants())
	post(t, api.Revoke())
	post(t, api.Pause())
	post(t, api.Resume())

	post(t, api.AddTask())
	get(t, api.Tasks())
	get(t, api.NextTask())
	get(t, api.ShowTask())
	post(t, api.StartTask())
	post(t, api.StepTask())
	post(t, api.SetTask())
	post(t, api.FinishTask())
	post(t, api.CancelTask())
	post(t, api.AddNote())
	get(t, api.Notes())
	post(t, api.PinNote())
	post(t, api.WithdrawNote())
	post(t, api.Ack())

	post(t, api.BeforeCall())
	post(t, api.AfterCall())
	get(t, api.OpenCalls())
	post(t, api.Turn())

	post(t, api.StartRun())
	post(t, api.Renew())
	post(t, api.Supervise())

	post(t, api.Enqueue())
	get(t, api.Queue())
	get(t, api.ShowQueued())
	post(t, api.CancelQueued())
	post(t, api.RetryQueued())
	post(t, api.WithdrawResult())
	post(t, api.ClaimNext())
	post(t, api.RenewClaim())
	post(t, api.FinishClaim())
	post(t, api.FailClaim())
	post(t, api.TakeLock())
	post(t, api.RenewLock())
	post(t, api.ReleaseLock())
	get(t, api.Locks())
	post(t, api.WriteState())
	get(t, api.ListState())
	get(t, api.ReadState())

	t.ofFleet()
}

// operation looks at the token before the request, so that one which has no business there learns nothing.
func (t table) operation(r api.Route, prefix string) huma.Operation {
	words := strings.FieldsFunc(r.Path, func(c rune) bool { return c == '/' || c == '{' || c == '}' })
	op := huma.Operation{
		OperationID: strings.ToLower(r.Method) + "-" + strings.Join(words, "-"), Method: r.Method, Path: prefix + r.Path, Tags: words[:1],
		Summary: r.Summary, Description: "It needs a token with the scope `" + string(r.Scope) + "` or a wider one.", MaxBodyBytes: usualBodyBytes,
	}
	op.Middlewares = huma.Middlewares{func(c huma.Context, next func(huma.Context)) {
		if _, err := permit(c.Context(), r.Scope, c.Param("agent")); err != nil {
			_, w := humago.Unwrap(c)
			refuse(w, t.refusal(c.Context(), err))
			return
		}
		next(c)
	}}
	if r.Large {
		op.MaxBodyBytes = largeBodyBytes
	}
	return op
}

type answer[Out any] struct {
	Revision string `header:"Backstay-Revision" doc:"Changes when the agent's rules do."`
	Body     Out
}

type withBody[In any] struct {
	api.Who
	Body In
}

func get[In api.Query, Out any](t table, op api.Op[In, Out]) {
	huma.Register(t.API, t.operation(op.Route, api.OfAgent), func(ctx context.Context, in *In) (*answer[Out], error) {
		return carryOut(ctx, t.Server, op, (*in).Caller(), *in)
	})
}

func post[In, Out any](t table, op api.Op[In, Out]) {
	huma.Register(t.API, t.operation(op.Route, api.OfAgent), func(ctx context.Context, in *withBody[In]) (*answer[Out], error) {
		return carryOut(ctx, t.Server, op, in.Who, in.Body)
	})
}

func carryOut[In, Out any](ctx context.Context, s *Server, op api.Op[In, Out], who api.Who, in In) (*answer[Out], error) {
	e, err := s.engineFor(ctx, op.Scope, who)
	if err != nil {
		return nil, s.refusal(ctx, err)
	}
	out, err := op.Call(e, ctx, in)
	if needs := e.Needs(); len(needs) > 0 {
		p := problem(http.StatusPreconditionRequired, api.NeedsSite, "the rules need to know more of the caller's machine. Nothing was recorded")
		p.Needs, err = needs, p
	}
	if err != nil {
		return nil, s.refusal(ctx, err)
	}
	return &answer[Out]{strconv.FormatInt(e.Revision(), 10), out}, nil
}

func (s *Server) refusal(ctx context.Context, err error) *api.Problem {
	p := problemOf(err)
	if noteOf(ctx).code = p.Code; p.Status >= http.StatusInternalServerError {
		s.Log.Error("a request could not be carried out", "error", p.Detail)
	}
	return p
}

func (s *Server) engineFor(ctx context.Context, needed model.TokenScope, who api.Who) (*engine.Engine, error) {
	name, err := permit(ctx, needed, who.Agent)
	task, badTask := url.PathUnescape(who.Task)
	conversation, badConversation := url.PathUnescape(who.Conversation)
	if err = cmp.Or(err, badTask, badConversation); err != nil {
		return nil, err
	}
	e, err := s.fleet.For(ctx, name, engine.Caller{Operator: api.Holder(ctx).Scope == model.ScopeOperator, Epoch: who.Epoch, Task: task, Conversation: conversation, Claim: who.Claim})
	if err == nil {
		noteOf(ctx).agent = name
	}
	return e, err
}
