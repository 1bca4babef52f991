package ratis

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/quorumlab/quorumlab/protocols/units"
)

// parseFile reads Java properties, or Hadoop-style XML.
func parseFile(content string) ([]units.Property, error) {
	if !strings.HasPrefix(strings.TrimSpace(content), "<") {
		return units.ParseProperties(content)
	}
	var properties []units.Property
	decoder := xml.NewDecoder(strings.NewReader(content))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // already decoded
	for {
		token, err := decoder.Token()
		line, _ := decoder.InputPos()
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "property" {
			// Hadoop takes the name and the value as elements or as attributes.
			var p struct {
				Name           string `xml:"name"`
				Value          string `xml:"value"`
				NameAttribute  string `xml:"name,attr"`
				ValueAttribute string `xml:"value,attr"`
			}
			err = decoder.DecodeElement(&p, &start)
			properties = append(properties, units.Property{
				Key: strings.TrimSpace(p.Name + p.NameAttribute), Value: strings.TrimSpace(p.Value + p.ValueAttribute), Line: line,
			})
		}
		if errors.Is(err, io.EOF) {
			return properties, nil
		} else if err != nil {
			return nil, &units.LineError{Line: line, Err: err}
		}
	}
}

// ratisKey matches a key of Ratis behind the prefix of a system that embeds it, such as
// Ozone's hdds.ratis. or Celeborn's celeborn.master.ha.ratis.
var ratisKey = regexp.MustCompile(`^(.*\.)?(raft\.(?:server|grpc)\..*)$`)

// splitKey returns a key's embedding prefix and the rest, in lower case.
func splitKey(key string) (embedding, name string) {
	key = strings.ToLower(key)
	if match := ratisKey.FindStringSubmatch(key); match != nil {
		return match[1], match[2]
	}
	return "", key
}

// checkSpelling refuses a key that is a misspelling of one that takes effect, since it
// would silently leave the default. No other key of Ratis is that close.
func checkSpelling(key string, effective []string) error {
	const maxEditDistance, maxKeyLength = 2, 200
	separators := strings.NewReplacer("_", "", "-", "", ".", "")
	letters := separators.Replace(key[:min(len(key), maxKeyLength)])
	nearest, distance := "", maxEditDistance+1
	for _, name := range effective {
		d := levenshtein.ComputeDistance(letters, separators.Replace(name))
		if prefix+key == name {
			d = 0
		}
		if d < distance {
			nearest, distance = name, d
		}
	}
	if nearest != "" {
		return fmt.Errorf("no such key; did you mean %q?", nearest)
	}
	return nil
}

const day = 24 * time.Hour

var durationSyntax = regexp.MustCompile(`^\+?(\d+)\s*(\pL*)$`)

// durationUnits holds the symbols of Ratis's TimeDuration.
var durationUnits = map[time.Duration]string{
	time.Nanosecond:  "ns nanos nanosecond nanoseconds",
	time.Microsecond: "us μs µs micros microsecond microseconds",
	time.Millisecond: "ms msec millis millisecond milliseconds",
	time.Second:      "s sec second seconds",
	time.Minute:      "m min minute minutes",
	time.Hour:        "h hr hour hours",
	day:              "d day days",
}

// parseDuration reads a time as Ratis does, and returns its unit too. A bare number is in
// defaultUnit. Anything over a day, the longest run, counts as a day.
func parseDuration(text string, defaultUnit time.Duration) (d, unit time.Duration, err error) {
	text = strings.ToLower(strings.ReplaceAll(strings.TrimSpace(text), "_", ""))
	if match := durationSyntax.FindStringSubmatch(text); match != nil {
		count, _ := strconv.ParseInt(match[1], 10, 64) // out of range, it is the maximum
		for unit, symbols := range durationUnits {
			if match[2] == "" && unit == defaultUnit || slices.Contains(strings.Fields(symbols), match[2]) {
				return min(time.Duration(count), day/unit) * unit, unit, nil
			}
		}
	}
	d, err = units.WithRange(0, day, units.ParseDuration)(text)
	return d, defaultUnit, err
}

// parseSize reads a size as Ratis does: 4MB is 4 × 1024 × 1024 bytes.
func parseSize(text string) (int, error) {
	binary := strings.TrimSuffix(strings.ToLower(text), "b")
	if strings.HasSuffix(binary, "k") || strings.HasSuffix(binary, "m") || strings.HasSuffix(binary, "g") {
		text = binary + "ib"
	}
	return units.ParseBytes(text)
}
