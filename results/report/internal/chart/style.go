package chart

import (
	"cmp"
	"slices"

	"github.com/quorumlab/quorumlab/results"
)

// Style is the appearance of a series. Markers are hollow and differ in shape, and lines differ
// in their dashes, so that series can be told apart in greyscale and where they coincide.
type Style struct {
	Color  results.Color
	Marker results.Marker
	// Dashes holds alternating lengths of line and gap, in points.
	Dashes []float64
	Filled bool
}

// Identity is the name and style that a protocol has throughout a report.
type Identity struct {
	Name  string
	Style Style
}

// builtins have the same name and style in every report. The colours are from the palettes for
// colour-blind readers by Okabe and Ito, and by Paul Tol.
var builtins = []struct {
	label, name string
	style       Style
}{
	{"raft", "Raft", Style{Color: "#0072b2", Marker: "circle"}},
	{"multipaxos", "Multi-Paxos", Style{Color: "#e69f00", Marker: "square", Dashes: []float64{4, 3}}},
	{"curp", "CURP", Style{Color: "#009e73", Marker: "triangle", Dashes: []float64{7, 1.5}}},
	{"twophase", "2PC", Style{Color: "#d55e00", Marker: "diamond", Dashes: []float64{1.2, 1.8}}},
	{"curp-multipaxos", "CURP/Multi-Paxos",
		Style{Color: "#56b4e9", Marker: "triangle-down", Dashes: []float64{5, 2, 1, 2}}},
	{"curp-primarybackup", "CURP/primary-backup", Style{Color: "#cc79a7", Marker: "pentagon", Dashes: []float64{9, 3}}},
	{"primarybackup", "Primary-backup", Style{Color: "#332288", Marker: "hexagon", Dashes: []float64{3, 1}}},
	{"unreplicated", "Unreplicated", Style{Color: "#000000", Marker: "plus", Dashes: []float64{2.5, 2.5}}},
	{"async", "Async", Style{Color: "#999933", Marker: "star", Dashes: []float64{6, 2, 1, 2, 1, 2}}},
	{"epaxos", "EPaxos", Style{Color: "#882255", Marker: "triangle-right", Dashes: []float64{2, 4}}},
	{"swiftpaxos", "SwiftPaxos", Style{Color: "#8c510a", Marker: "triangle-left", Dashes: []float64{8, 2, 3, 2}}},
	{"mencius", "Mencius", Style{Color: "#aa4499", Marker: "star", Dashes: []float64{4, 1, 1, 1}}},
	{"etcd", "etcd", Style{Color: "#777777", Marker: "hexagon", Dashes: []float64{1, 3}}},
}

// GetStyle returns style number index of the palette. Markers are filled on every second pass.
func GetStyle(index int) Style {
	style := builtins[index%len(builtins)].style
	style.Filled = index/len(builtins)%2 == 1
	return style
}

// AssignIdentities returns the identity of each protocol label in the studies. A variant takes
// the first style that no protocol of its studies has, and never that of the four main protocols.
func AssignIdentities(studies []results.Study) map[string]Identity {
	const mainProtocolCount = 4
	styleIndexes, names := map[string]int{}, map[string]string{}
	for index, builtin := range builtins {
		styleIndexes[builtin.label], names[builtin.label] = index, builtin.name
	}
	identities := map[string]Identity{}
	for _, study := range studies {
		for _, protocol := range study.Protocols {
			label := protocol.Label
			if _, assigned := styleIndexes[label]; !assigned {
				taken, index := listNeighbourStyles(studies, label, styleIndexes), mainProtocolCount
				for taken[index] {
					index++
				}
				styleIndexes[label] = index
			}
			identity, seen := identities[label]
			if !seen {
				identity = Identity{cmp.Or(names[label], label), GetStyle(styleIndexes[label])}
			}
			identity.Style.Color = cmp.Or(protocol.Color, identity.Style.Color)
			identity.Style.Marker = cmp.Or(protocol.Marker, identity.Style.Marker)
			identities[label] = identity
		}
	}
	return identities
}

// listNeighbourStyles returns the style indexes of the protocols that share a study with label.
func listNeighbourStyles(studies []results.Study, label string, styleIndexes map[string]int) map[int]bool {
	taken := map[int]bool{}
	for _, study := range studies {
		if !slices.ContainsFunc(study.Protocols, func(p results.Protocol) bool { return p.Label == label }) {
			continue
		}
		for _, protocol := range study.Protocols {
			if index, assigned := styleIndexes[protocol.Label]; assigned {
				taken[index] = true
			}
		}
	}
	return taken
}
