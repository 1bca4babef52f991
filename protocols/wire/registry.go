package wire

import (
	"fmt"
	"math"
	"reflect"
	"slices"
)

// Type identifies a message's type within one process. It is one word, and so
// quicker to compare than a reflect.Type. That of the nil message is zero.
type Type uintptr

// TypeOf returns a message's type.
func TypeOf(m Message) Type {
	if m == nil {
		return 0
	}
	return Type(reflect.ValueOf(reflect.TypeOf(m)).Pointer())
}

// Kind identifies a message type to a Codec.
type Kind struct {
	typ          reflect.Type
	id           Type
	newAllocator func() func() Message
	formerName   string
}

// slabSize is how many messages of one type the decoder allocates at a time.
const slabSize = 32

// KindOf returns the kind of the message type *T.
func KindOf[T any, P interface {
	*T
	Message
}]() Kind {
	return Kind{typ: reflect.TypeFor[P](), id: TypeOf(P(nil)), newAllocator: func() func() Message {
		var free []T
		return func() Message {
			if len(free) == 0 {
				free = make([]T, slabSize)
			}
			m := P(&free[0])
			free = free[1:]
			return m
		}
	}}
}

// Name returns the name of the kind's struct type.
func (k Kind) Name() string { return k.typ.Elem().Name() }

// Formerly returns k with the name that its type had in an earlier release, which
// stored experiment files may still use.
func (k Kind) Formerly(name string) Kind {
	k.formerName = name
	return k
}

// CurrentName returns the current name of the kind that was formerly called name.
// It returns name itself if that is current or unknown.
func CurrentName(kinds []Kind, name string) string {
	if name == "" || slices.ContainsFunc(kinds, func(k Kind) bool { return k.Name() == name }) {
		return name
	}
	if i := slices.IndexFunc(kinds, func(k Kind) bool { return k.formerName == name }); i >= 0 {
		return kinds[i].Name()
	}
	return name
}

// registry maps types to tags. Tag 0 is the nil message.
type registry struct {
	types      []Type
	allocators []func() Message
	// lastType and lastTag cache a lookup, since entries of one type come in long runs.
	lastType reflect.Type
	lastTag  byte
}

// NewCodec returns a codec for the given kinds, which may repeat. Both ends of
// a connection must list them in the same order.
func NewCodec(kinds []Kind) *Codec {
	c := &Codec{}
	for _, k := range kinds {
		if !slices.Contains(c.types, k.id) {
			c.types = append(c.types, k.id)
			c.allocators = append(c.allocators, k.newAllocator())
		}
	}
	if len(c.types) > math.MaxUint8 {
		panic("wire: a protocol may have at most 255 message types")
	}
	return c
}

func (c *registry) tag(m Message) byte {
	if t := reflect.TypeOf(m); t != c.lastType {
		i := slices.Index(c.types, TypeOf(m))
		if i < 0 {
			panic(fmt.Sprintf("wire: %T is missing from the protocol's Messages", m))
		}
		c.lastType, c.lastTag = t, byte(i+1)
	}
	return c.lastTag
}

// Nested describes a field that holds a message of any kind, or nil.
func (c *Codec) Nested(p *Message) {
	switch {
	case c.mode == decoding:
		*p = c.decodeNested()
		if *p != nil {
			c.messageCount++
		}
		return
	case c.mode == sizing:
		c.size++
	case *p == nil:
		c.buf = append(c.buf, 0)
	default:
		c.buf = append(c.buf, c.tag(*p))
	}
	if *p != nil {
		c.messageCount++
		(*p).Fields(c)
	}
}

func (c *Codec) decodeNested() Message {
	if c.pos == len(c.buf) {
		c.fail("input ends early")
		return nil
	}
	tag := c.buf[c.pos]
	c.pos++
	switch {
	case tag == 0:
		return nil
	case int(tag) > len(c.allocators):
		c.fail("unknown message type")
		return nil
	case c.depth == MaxDepth:
		c.fail("messages nested too deeply")
		return nil
	}
	m := c.allocators[tag-1]()
	c.depth++
	m.Fields(c)
	c.depth--
	return m
}
