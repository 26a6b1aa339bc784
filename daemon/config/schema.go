package config

import (
	"encoding/json"
	"reflect"
	"strconv"
	"time"
)

// schema is the part of JSON Schema that the config needs.
type schema struct {
	Dialect     string             `json:"$schema,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	AllOf       []*schema          `json:"allOf,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Minimum     *int               `json:"minimum,omitempty"`
	Default     any                `json:"default,omitempty"`
	AnyOf       []*schema          `json:"anyOf,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	// Others is false or a schema.
	Others      any                `json:"additionalProperties,omitempty"`
	Definitions map[string]*schema `json:"definitions,omitempty"`
}

// Schema is a JSON Schema of a config file, for editors. It knows each key's type, but not the rules between keys.
func Schema() []byte {
	root := tableSchema(reflect.ValueOf(fileKeys{}))
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "rowmill configuration"
	root.Definitions = map[string]*schema{
		"source":   tableSchema(reflect.ValueOf(builtInSource)),
		"dataset":  tableSchema(reflect.ValueOf(builtInDefaults)),
		"group":    tableSchema(reflect.ValueOf(builtInGroup)),
		"variable": {Type: []string{"string"}, Pattern: `^$|\$\{`},
		"duration": {Type: []string{"string"}, Pattern: `^( *[0-9.]+ *(ns|us|ms|s|m|h|d|w))*$|^0$|\$\{`},
	}
	text, _ := json.MarshalIndent(root, "", "  ")
	return append(text, '\n')
}

func refer(name string) *schema { return &schema{Ref: "#/definitions/" + name} }

func oneOrList(item *schema) *schema {
	return &schema{AnyOf: []*schema{item, {Type: []string{"array"}, Items: item}}}
}

func orVariable(s *schema) *schema { return &schema{AnyOf: []*schema{s, refer("variable")}} }

// tableSchema describes a struct, whose values are the defaults.
func tableSchema(defaults reflect.Value) *schema {
	keys := keysOf(defaults.Type())
	table := &schema{Type: []string{"object"}, Properties: map[string]*schema{}, Others: false}
	for _, name := range keys.names {
		field := keys.fields[name]
		key := valueSchema(field.Type, field.Tag)
		if key.Ref != "" {
			// JSON Schema draft 7 ignores any keyword beside a $ref, so the reference is wrapped.
			key = &schema{AllOf: []*schema{key}}
		}
		key.Description = field.Tag.Get("doc")
		if value := defaults.FieldByIndex(field.Index); !value.IsZero() {
			key.Default = value.Interface()
			if duration, ok := key.Default.(time.Duration); ok {
				key.Default = duration.String()
			}
		}
		if table.Properties[name] = key; field.Tag.Get("required") != "" {
			table.Required = append(table.Required, name)
		}
	}
	return table
}

func valueSchema(t reflect.Type, tag reflect.StructTag) *schema {
	if custom, ok := formOf(reflect.New(t)); ok {
		return custom.schema()
	}
	switch t {
	case reflect.TypeFor[time.Duration]():
		return refer("duration")
	case reflect.TypeFor[sourceKeys]():
		return refer("source")
	case reflect.TypeFor[groupKeys]():
		return refer("group")
	case reflect.TypeFor[datasetKeys]():
		return refer("dataset")
	}
	switch t.Kind() {
	case reflect.Pointer:
		return valueSchema(t.Elem(), tag)
	case reflect.Struct:
		return tableSchema(reflect.Zero(t))
	case reflect.Map:
		if t.Elem().Kind() == reflect.String && tag.Get("text") != "sql" {
			t = reflect.TypeFor[map[string]scalar]()
		}
		return &schema{Type: []string{"object"}, Others: valueSchema(t.Elem(), "")}
	case reflect.Slice:
		return &schema{Type: []string{"array"}, Items: valueSchema(t.Elem(), "")}
	case reflect.Bool:
		return orVariable(&schema{Type: []string{"boolean"}})
	case reflect.String:
		if choices := choicesOf(t, tag); choices != nil {
			return orVariable(&schema{Enum: choices})
		}
		return &schema{Type: []string{"string"}}
	default:
		least, _ := strconv.Atoi(tag.Get("min"))
		return orVariable(&schema{Type: []string{"integer"}, Minimum: &least})
	}
}
