package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/quorumlab/quorumlab/harness/trial"
)

// SelectMeasuredSites returns the sites that have an RTT to every client, the clients' sites, and
// a note on each site that it leaves out. With no clients given, the sites hold them: those with
// the most missing RTTs are then left out first, until none is missing.
func SelectMeasuredSites(n *trial.Network, sites, clients []trial.Site) (usable, clientSites []trial.Site, notes []string) {
	listMissing := func(site trial.Site, others []trial.Site) []trial.Site {
		return slices.DeleteFunc(slices.Clone(others), func(other trial.Site) bool { return n.HasRTT(site, other) })
	}
	addNote := func(site, other trial.Site) {
		notes = append(notes, fmt.Sprintf("%s is left out: the matrix has no RTT between it and %s",
			n.Sites[site], n.Sites[other]))
	}
	usable = slices.Clone(sites)
	for len(clients) == 0 {
		worst := slices.MaxFunc(usable, func(a, b trial.Site) int {
			return cmp.Or(len(listMissing(a, usable))-len(listMissing(b, usable)), strings.Compare(n.Sites[a], n.Sites[b]))
		})
		missing := listMissing(worst, usable)
		if len(missing) == 0 || len(usable) == 1 {
			return usable, usable, notes
		}
		addNote(worst, missing[0])
		usable = slices.DeleteFunc(usable, func(site trial.Site) bool { return site == worst })
	}
	usable = slices.DeleteFunc(usable, func(site trial.Site) bool {
		missing := listMissing(site, clients)
		if len(missing) > 0 {
			addNote(site, missing[0])
		}
		return len(missing) > 0
	})
	return usable, clients, notes
}
