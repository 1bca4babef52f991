package protocols

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/quorumlab/quorumlab/protocols/units"
)

// OptionValue is one option's value, as an experiment file writes it.
type OptionValue struct{ Name, Value string }

// Option is one declared option.
type Option struct {
	Name, Doc string
	// Default and Value are written as in an experiment file.
	Default, Value string
	// Shared marks the Settings, which every protocol has.
	Shared bool
	// File marks an option that names a file. Its OptionValue carries the content.
	File bool
	// List marks an option that also takes a list, which its OptionValue carries as "[a, b]".
	List bool
	// Samples are values besides the default for the fuzzer to try.
	Samples []string

	setters []func(string) error
}

// Fuzz names values for the fuzzer to try.
func (o *Option) Fuzz(values ...string) { o.Samples = values }

// OptionError is a refusal that one option is the cause of.
type OptionError struct {
	Name string
	Err  error
}

func (e *OptionError) Error() string { return e.Name + ": " + e.Err.Error() }
func (e *OptionError) Unwrap() error { return e.Err }

// Refuse returns the error for an option's value that cannot be honoured. The
// reason should say what would work.
func Refuse(option, format string, args ...any) error {
	return &OptionError{Name: option, Err: fmt.Errorf(format, args...)}
}

// Options binds option names to variables, as package flag does. Declaring a
// name twice binds both variables.
type Options struct {
	// Notes are remarks for the user, which an option may add as it is set.
	Notes []string

	list     []*Option
	settings Settings
}

func newOptions() *Options {
	o := &Options{}
	o.settings.declare(o)
	for _, opt := range o.list {
		opt.Shared = true
	}
	return o
}

// All returns the options in the order of their declaration.
func (o *Options) All() []*Option { return o.list }

// Settings returns the shared settings as they are now.
func (o *Options) Settings() Settings { return o.settings }

func (o *Options) find(name string) *Option {
	if i := slices.IndexFunc(o.list, func(opt *Option) bool { return opt.Name == name }); i >= 0 {
		return o.list[i]
	}
	return nil
}

// Set parses and stores one option's value.
func (o *Options) Set(name, value string) error {
	opt := o.find(name)
	if opt == nil {
		var names []string
		for _, opt := range o.list {
			names = append(names, opt.Name)
		}
		return Refuse(name, "no such option; %s", units.Suggest(name, names))
	}
	for _, set := range opt.setters {
		if err := set(value); err != nil {
			return &OptionError{Name: name, Err: err}
		}
	}
	opt.Value = value
	return nil
}

// Func declares an option whose text goes to set. It is not called for the default.
func (o *Options) Func(name, def, doc string, set func(string) error) *Option {
	opt := o.find(name)
	if opt == nil {
		opt = &Option{Name: name, Doc: doc, Default: def, Value: def}
		o.list = append(o.list, opt)
	}
	opt.setters = append(opt.setters, set)
	return opt
}

// File declares an option that names a file, whose content goes to read. It
// may Set other options.
func (o *Options) File(name, doc string, read func(content string) error) {
	o.Func(name, "", doc, read).File = true
}

func (o *Options) bind[T any](
	p *T, name string, def T, defaultText, doc string, parse func(string) (T, error),
) *Option {
	*p = def
	return o.Func(name, defaultText, doc, func(text string) (err error) {
		*p, err = parse(text)
		return err
	})
}

// Bool declares a flag. The fuzzer tries both values.
func (o *Options) Bool(p *bool, name string, def bool, doc string) *Option {
	opt := o.bind(p, name, def, strconv.FormatBool(def), doc, units.ParseBool)
	opt.Fuzz(strconv.FormatBool(!def))
	return opt
}

// Int declares an integer of at least minimum.
func (o *Options) Int(p *int, name string, def, minimum int, doc string) *Option {
	return o.bind(p, name, def, strconv.Itoa(def), doc, withMinimum(minimum, units.ParseCount))
}

// Bytes declares a size of at least minimum bytes.
func (o *Options) Bytes(p *int, name string, def, minimum int, doc string) *Option {
	return o.bind(p, name, def, units.FormatBytes(def), doc, withMinimum(minimum, units.ParseBytes))
}

// Duration declares a span of time that is not negative.
func (o *Options) Duration(p *time.Duration, name string, def time.Duration, doc string) *Option {
	return o.bind(p, name, def, units.FormatDuration(def), doc, units.ParseDuration)
}

// Fraction declares a fraction from 0 to 1.
func (o *Options) Fraction(p *float64, name string, def float64, doc string) *Option {
	return o.bind(p, name, def, strconv.FormatFloat(def, 'g', -1, 64), doc, units.ParseFraction)
}

// Enum declares an option with a fixed set of values.
func (o *Options) Enum[T ~string](p *T, name string, def T, values []T, doc string) *Option {
	names := make([]string, len(values))
	for i, v := range values {
		names[i] = string(v)
	}
	return o.bind(p, name, def, string(def), doc+": "+strings.Join(names, ", "), func(text string) (T, error) {
		i, err := units.ParseName(text, names)
		return values[i], err
	})
}

func withMinimum(minimum int, parse func(string) (int, error)) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := parse(text)
		if err == nil && n < minimum {
			err = fmt.Errorf("%s is too small; the minimum is %d", text, minimum)
		}
		return n, err
	}
}
