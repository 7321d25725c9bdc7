// Package embedder asks an OpenAI-compatible endpoint for embeddings. It gives
// one sound vector for each text or an error, and follows no redirect.
package embedder

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/backstay/backstay/internal/pure/plain"
)

const (
	maxReplyBytes = 16 << 20
	maxDimensions = 8192
)

// ErrRefused is an answer that servers give to a text that is too long for the model, among other things.
var ErrRefused = errors.New("it refused the request")

// Client is one model at one endpoint. URL may end in /embeddings or leave it out.
type Client struct {
	URL, Model, Key string
	Timeout         time.Duration
}

// Embed gives vectors of one length, in the order of the texts.
func (c Client) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	reply, err := c.post(ctx, texts)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("it did not answer within %s", c.Timeout)
	}
	if err != nil {
		return nil, err
	}
	return vectorsIn(reply, len(texts))
}

func (c Client) post(ctx context.Context, texts []string) ([]byte, error) {
	body, err := json.Marshal(map[string]any{"model": c.Model, "input": texts})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.URL.Path = strings.TrimSuffix(strings.TrimRight(request.URL.Path, "/"), "/embeddings") + "/embeddings"
	request.Header.Set("Content-Type", "application/json")
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failed, is := errors.AsType[*url.Error](err); is {
		err = failed.Err // the address may hold a key
	}
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	// An error's body is not repeated, as some quote the key.
	switch code := response.StatusCode; code {
	case http.StatusOK:
		return io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity, http.StatusInternalServerError:
		return nil, fmt.Errorf("%w with status %d", ErrRefused, code)
	default:
		return nil, fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	}
}

func vectorsIn(reply []byte, count int) ([][]float32, error) {
	var parsed struct {
		Data []struct {
			Index     *int
			Embedding []float32
		}
	}
	switch {
	case len(reply) > maxReplyBytes:
		return nil, fmt.Errorf("its reply is over %d MiB", maxReplyBytes>>20)
	case json.Unmarshal(reply, &parsed) != nil:
		return nil, errors.New("its reply is not embeddings in JSON")
	case len(parsed.Data) != count:
		return nil, fmt.Errorf("it gave %s for %s", plain.Count(len(parsed.Data), "vector"), plain.Count(count, "text"))
	}
	vectors := make([][]float32, count)
	for i, item := range parsed.Data {
		if item.Index != nil {
			i = *item.Index
		}
		switch v := item.Embedding; {
		case i < 0 || i >= count || vectors[i] != nil:
			return nil, errors.New("it numbered its vectors wrongly")
		case len(v) != len(parsed.Data[0].Embedding) || len(v) > maxDimensions:
			return nil, fmt.Errorf("its vectors differ in length, or have over %d dimensions", maxDimensions)
		case !slices.ContainsFunc(v, func(x float32) bool { return x != 0 }): // some write NaN as null
			return nil, errors.New("it gave an empty vector")
		}
		vectors[i] = item.Embedding
	}
	return vectors, nil
}
