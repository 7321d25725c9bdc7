package watch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/backstay/backstay/internal/pure/rawjson"
)

// compile loads no other schema, so a reference can reach neither the network nor the disk.
func compile(text string) (*jsonschema.Resolved, error) {
	var schema jsonschema.Schema
	err := json.Unmarshal([]byte(text), &schema)
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		err = fmt.Errorf("on its line %d, %w", 1+strings.Count(text[:syntax.Offset], "\n"), err)
	} else if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		err = fmt.Errorf("%q cannot be a %s", wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:], wrong.Value)
	}
	if err != nil {
		return nil, fmt.Errorf("the schema is not a JSON Schema: %w", err)
	}
	if draft := schema.Schema; draft != "" {
		switch {
		case strings.Contains(draft, "draft-07"):
			schema.Schema = "http://json-schema.org/draft-07/schema#"
		case strings.Contains(draft, "2020-12"):
			schema.Schema = ""
		default:
			return nil, fmt.Errorf("the schema is of %.80q; write it for draft 2020-12 or draft-07", draft)
		}
	}
	resolved, err := schema.Resolve(nil)
	if err == nil {
		err = checkSchema(&schema, text)
	}
	if err != nil {
		return nil, fmt.Errorf("the schema cannot be used: %w", err)
	}
	return resolved, nil
}

// checkSchema refuses one that passes anything, which is mostly an example in its place or a misspelt word.
func checkSchema(schema *jsonschema.Schema, text string) error {
	bare := *schema
	bare.Extra, bare.Schema, bare.Title, bare.Description, bare.ID = nil, "", "", "", ""
	if encoded, _ := json.Marshal(&bare); string(encoded) == "true" || string(encoded) == "{}" {
		return fmt.Errorf(`it has no keyword such as "type" or "required", so anything would pass: %.60q`, text)
	}
	return cmp.Or(ignored(rawjson.Value(strings.TrimSpace(text))), endless(schema, schema, 0))
}

// ignored finds a keyword that would check nothing: the standard passes over one that is misspelt.
func ignored(v rawjson.Value) (err error) {
	var schema jsonschema.Schema
	_ = json.Unmarshal(v, &schema) // the whole has been read once already
	for sub := range v.Elements() {
		err = cmp.Or(err, ignored(sub))
	}
	for name, value := range v.Members() {
		_, unknown := schema.Extra[string(name)]
		switch word := string(name); word {
		case "const", "default", "example", "nullable", "discriminator":
		case "properties", "patternProperties", "$defs", "definitions", "dependentSchemas":
			for _, sub := range value.Members() {
				err = cmp.Or(err, ignored(sub))
			}
		case "items", "prefixItems", "additionalItems", "additionalProperties", "unevaluatedItems", "unevaluatedProperties",
			"contains", "propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			err = cmp.Or(err, ignored(value))
		default:
			if unknown && !strings.HasPrefix(word, "x-") || !value.IsSet() {
				return fmt.Errorf(`%.60q: %.60s would check nothing; correct it, or begin a word of your own with "x-"`, word, value)
			}
		}
	}
	return err
}

// endless finds a reference that leads back to itself with no step into the value, on which validating would never end.
func endless(root, at *jsonschema.Schema, depth int) error {
	const deepest = 64
	if depth > deepest {
		return fmt.Errorf("its references go round in a circle")
	}
	next := append(append(append([]*jsonschema.Schema{at.Not, at.If, at.Then, at.Else}, at.AllOf...), at.AnyOf...), at.OneOf...)
	name := at.Ref[strings.LastIndexByte(at.Ref, '/')+1:]
	if next = append(next, root.Defs[name], root.Definitions[name]); at.Ref == "#" {
		next = append(next, root)
	}
	for _, sub := range next {
		if sub != nil {
			if err := endless(root, sub, depth+1); err != nil {
				return err
			}
		}
	}
	for _, defs := range []map[string]*jsonschema.Schema{root.Defs, root.Definitions} {
		for _, def := range defs {
			if depth == 0 && def != nil {
				if err := endless(root, def, 1); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func againstSchema(text string, output []byte) string {
	var value any
	if err := json.Unmarshal(bytes.TrimPrefix(output, []byte("\ufeff")), &value); err != nil {
		return "it is not JSON: " + err.Error()
	}
	schema, err := compile(text)
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil {
		return "it does not fit the schema: " + strings.ReplaceAll(strings.TrimPrefix(err.Error(), "validating root: "), "validating ", "at ")
	}
	return ""
}
