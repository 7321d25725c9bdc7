// Convert turns the published files of all-MiniLM-L6-v2 into the GGUF file that llama-server reads.
//
//	convert model.safetensors vocab.txt minilm.gguf
package main

import (
	"errors"
	"log"
	"os"
	"strings"

	"github.com/backstay/backstay/test/gguf"
)

var names = strings.NewReplacer(
	"embeddings.word_embeddings", "token_embd", "embeddings.position_embeddings", "position_embd",
	"embeddings.token_type_embeddings", "token_types", "embeddings.LayerNorm", "token_embd_norm", "encoder.layer", "blk",
	"attention.self.query", "attn_q", "attention.self.key", "attn_k", "attention.self.value", "attn_v",
	"attention.output.dense", "attn_output", "attention.output.LayerNorm", "attn_output_norm",
	"intermediate.dense", "ffn_up", "output.dense", "ffn_down", "output.LayerNorm", "layer_output_norm",
)

var settings = map[string]any{
	"general.architecture": "bert", "bert.attention.causal": false, "bert.attention.layer_norm_epsilon": 1e-12,
	"bert.block_count": 6, "bert.context_length": 512, "bert.embedding_length": 384, "bert.feed_forward_length": 1536,
	"bert.attention.head_count": 12, "bert.pooling_type": 1, "tokenizer.ggml.model": "bert", "tokenizer.ggml.token_type_count": 2,
}

func tokens(vocabulary string) (all []string) {
	for token := range strings.SplitSeq(strings.TrimSuffix(vocabulary, "\n"), "\n") {
		// llama.cpp marks where a word begins, and WordPiece where it goes on.
		token, goesOn := strings.CutPrefix(token, "##")
		if special := strings.HasPrefix(token, "[") && strings.HasSuffix(token, "]"); !goesOn && !special {
			token = "▁" + token
		}
		all = append(all, token)
	}
	return all
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: convert model.safetensors vocab.txt minilm.gguf")
	}
	tensors, modelErr := gguf.ReadSafetensors(os.Args[1])
	vocabulary, vocabularyErr := os.ReadFile(os.Args[2])
	if err := errors.Join(modelErr, vocabularyErr); err != nil {
		log.Fatal(err)
	}
	var f gguf.File
	for name, value := range settings {
		f.Set(name, value)
	}
	f.Set("tokenizer.ggml.tokens", tokens(string(vocabulary)))
	for _, t := range tensors {
		if t.Type == "F32" && !strings.HasPrefix(t.Name, "pooler") {
			t.Name = names.Replace(t.Name)
			f.Add(t)
		}
	}
	if err := f.Write(os.Args[3]); err != nil {
		log.Fatal(err)
	}
}
