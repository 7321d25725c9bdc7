package llm_test

import (
	"testing"

	"github.com/backstay/backstay/internal/pure/llm"
)

func TestErrorsAreClassedAsTheirProvidersMeanThem(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   llm.Class
	}{
		{429, `{"error":{"type":"rate_limit_error","message":"slow"}}`, llm.RateLimit},
		{429, `{"error":{"code":"insufficient_quota","message":"pay"}}`, llm.Quota},
		{400, `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`, llm.Quota},
		{529, `{"error":{"type":"overloaded_error","message":"Overloaded"}}`, llm.Overload},
		{0, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, llm.Overload},
		{401, `{"error":{"message":"no"}}`, llm.Auth},
		{403, `{"error":{"type":"permission_error","message":"no"}}`, llm.Forbidden},
		{403, `<html>blocked</html>`, llm.Overload},
		{413, ``, llm.TooLong},
		{400, `{"error":{"code":"context_length_exceeded","message":"long"}}`, llm.TooLong},
		{400, `{"error":{"message":"Invalid signature in thinking block"}}`, llm.Signature},
		{400, `{"error":{"message":"temperature"}}`, llm.BadRequest},
		{404, `{"error":{"code":"model_not_found","message":"no"}}`, llm.NotFound},
		{302, ``, llm.Malformed},
	} {
		if got := llm.Classify(c.status, []byte(c.body)).Class; got != c.want {
			t.Errorf("%d %s is %s, want %s", c.status, c.body, got, c.want)
		}
	}
}

func TestOverflowIsReadFromEachServersWords(t *testing.T) {
	for body, want := range map[string][2]int64{
		`{"error":{"message":"prompt is too long: 210000 tokens > 200000 maximum"}}`:                                                  {210000, 200000},
		`{"error":{"message":"This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens."}}`: {9000, 8192},
		`{"error":{"message":"too long","n_prompt_tokens":700,"n_ctx":512}}`:                                                          {700, 512},
		`{"error":{"message":"Your input exceeds the context window of this model."}}`:                                                {},
	} {
		if had, limit := llm.Classify(400, []byte(body)).Overflow(); [2]int64{had, limit} != want {
			t.Errorf("%s: %d and %d, want %v", body, had, limit, want)
		}
	}
}
