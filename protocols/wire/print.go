package wire

import (
	"fmt"
	"reflect"
	"strings"
)

// maxPrintedElements is how much of a long list Format prints.
const maxPrintedElements = 8

// Name returns the name of m's struct type.
func Name(m Message) string { return reflect.TypeOf(m).Elem().Name() }

// Format prints m on one line for transcripts, leaving out zero fields. A
// value with a String method prints itself.
func Format(m Message) string { return format(reflect.ValueOf(&m).Elem()) }

func format(v reflect.Value) string {
	if s, ok := v.Interface().(fmt.Stringer); ok {
		return s.String()
	}
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		if v.IsNil() {
			return "nil"
		}
		if v.Kind() == reflect.Pointer {
			return v.Elem().Type().Name() + format(v.Elem())
		}
		return format(v.Elem())
	case reflect.Struct:
		return formatStruct(v)
	case reflect.Slice:
		return formatSlice(v)
	default:
		return fmt.Sprint(v.Interface())
	}
}

func formatStruct(v reflect.Value) string {
	var fields []string
	for field, value := range v.Fields() {
		// A String method gives a zero value a meaning, as with the first host.
		if field.IsExported() && (!value.IsZero() || hasNamedZero(value)) {
			fields = append(fields, field.Name+":"+format(value))
		}
	}
	return "{" + strings.Join(fields, " ") + "}"
}

func hasNamedZero(v reflect.Value) bool {
	_, ok := v.Interface().(fmt.Stringer)
	return ok && v.CanUint()
}

func formatSlice(v reflect.Value) string {
	if v.Type().Elem().Kind() == reflect.Uint8 {
		return fmt.Sprintf("%dB", v.Len())
	}
	var items []string
	for i := range min(v.Len(), maxPrintedElements) {
		items = append(items, format(v.Index(i)))
	}
	if more := v.Len() - maxPrintedElements; more > 0 {
		items = append(items, fmt.Sprintf("+%d more", more))
	}
	return "[" + strings.Join(items, ", ") + "]"
}
