package units

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/magiconair/properties"
)

// LineError is an error at a line of a file whose name the caller knows.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// Property is one setting of a Java properties file.
type Property struct {
	Key, Value string
	Line       int
}

// ParseProperties reads Java properties in order, without expanding ${names}.
// Errors are *LineError.
func ParseProperties(text string) ([]Property, error) {
	var list []Property
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	// The library keeps no positions, so it gets one logical line at a time.
	number, logical := 0, ""
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) + "\n\n") {
		number++
		logical += line
		if strings.HasSuffix(line, "\\\n") {
			continue
		}
		p, err := loader.LoadBytes([]byte(logical))
		if err != nil {
			return nil, &LineError{number, fmt.Errorf("not a key=value line: %w", err)}
		}
		for _, key := range p.Keys() {
			list = append(list, Property{key, strings.TrimSpace(p.GetString(key, "")), number})
		}
		logical = ""
	}
	return list, nil
}

// NewSetter returns a function that parses text into *p.
func NewSetter[T any](p *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*p, err = parse(text)
		return err
	}
}

// WithRange returns parse, refusing values outside [minimum, maximum].
func WithRange[T cmp.Ordered](minimum, maximum T, parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (T, error) {
		v, err := parse(text)
		if err == nil && (v < minimum || v > maximum) {
			err = fmt.Errorf("%s is outside the limits of %v to %v", text, minimum, maximum)
		}
		return v, err
	}
}
