// Convert turns the published files of SmolLM2-135M-Instruct into the GGUF file that llama-server reads.
//
//	convert model.safetensors tokenizer.json tokenizer_config.json smollm.gguf
package main

import (
	"encoding/json"
	"errors"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/backstay/backstay/test/gguf"
)

const headSize = 64

var names = strings.NewReplacer(
	"model.embed_tokens", "token_embd", "model.norm", "output_norm", "model.layers", "blk",
	"input_layernorm", "attn_norm", "post_attention_layernorm", "ffn_norm",
	"self_attn.q_proj", "attn_q", "self_attn.k_proj", "attn_k", "self_attn.v_proj", "attn_v", "self_attn.o_proj", "attn_output",
	"mlp.gate_proj", "ffn_gate", "mlp.up_proj", "ffn_up", "mlp.down_proj", "ffn_down",
)

var settings = map[string]any{
	"general.architecture": "llama", "llama.block_count": 30, "llama.context_length": 8192, "llama.embedding_length": 576,
	"llama.feed_forward_length": 1536, "llama.attention.head_count": 9, "llama.attention.head_count_kv": 3,
	"llama.attention.layer_norm_rms_epsilon": 1e-5, "llama.rope.freq_base": 1e5, "llama.rope.dimension_count": headSize,
	"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "smollm", "tokenizer.ggml.add_bos_token": false,
	"tokenizer.ggml.bos_token_id": 1, "tokenizer.ggml.eos_token_id": 2,
}

// tokenizer is what is needed of both of its files.
type tokenizer struct {
	Model struct {
		Vocab  map[string]int
		Merges []string
	}
	Added    []struct{ ID int } `json:"added_tokens"`
	Template string             `json:"chat_template"`
}

func (t *tokenizer) read(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, t)
}

func (t *tokenizer) addTo(f *gguf.File) {
	const normal, control = 1, 3
	tokens, kinds := make([]string, len(t.Model.Vocab)), slices.Repeat([]int{normal}, len(t.Model.Vocab))
	for token, id := range t.Model.Vocab {
		tokens[id] = token
	}
	for _, token := range t.Added {
		kinds[token.ID] = control
	}
	f.Set("tokenizer.ggml.tokens", tokens)
	f.Set("tokenizer.ggml.token_type", kinds)
	f.Set("tokenizer.ggml.merges", t.Model.Merges)
	f.Set("tokenizer.chat_template", t.Template)
}

// widened is F32, which llama.cpp needs of a norm. BF16 is its upper half.
func widened(bf16 []byte) (f32 []byte) {
	for number := range slices.Chunk(bf16, 2) {
		f32 = append(f32, 0, 0, number[0], number[1])
	}
	return f32
}

// interleaved puts side by side the rows that are rotated together, which are published half a head apart.
func interleaved(t gguf.Tensor) (data []byte) {
	for head := range slices.Chunk(slices.Collect(slices.Chunk(t.Data, len(t.Data)/t.Shape[0])), headSize) {
		for i := range headSize / 2 {
			data = append(append(data, head[i]...), head[i+headSize/2]...)
		}
	}
	return data
}

func main() {
	if len(os.Args) != 5 {
		log.Fatal("usage: convert model.safetensors tokenizer.json tokenizer_config.json smollm.gguf")
	}
	var words tokenizer
	tensors, err := gguf.ReadSafetensors(os.Args[1])
	if err := errors.Join(err, words.read(os.Args[2]), words.read(os.Args[3])); err != nil {
		log.Fatal(err)
	}
	var f gguf.File
	for name, value := range settings {
		f.Set(name, value)
	}
	words.addTo(&f)
	for _, t := range tensors {
		switch t.Name = names.Replace(t.Name); {
		case len(t.Shape) == 1:
			t.Type, t.Data = "F32", widened(t.Data)
		case strings.Contains(t.Name, "attn_q"), strings.Contains(t.Name, "attn_k"):
			t.Data = interleaved(t)
		}
		f.Add(t)
	}
	if err := f.Write(os.Args[4]); err != nil {
		log.Fatal(err)
	}
}
