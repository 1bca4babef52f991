package fault

import (
	"fmt"
	"slices"
	"strings"

	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
)

// HostInfo is what targets know of a host.
type HostInfo struct {
	// Name is n1 for the first server and c1 for the first client's host.
	Name string
	Site string
	// Roles is empty for a client's host.
	Roles []protocols.Role
}

// LeaderLookup returns the current or last leader of each group, by GroupID.
type LeaderLookup func() []protocols.Host

// Validate reports whether the target can name hosts among machines.
func (t Target) Validate(machines []HostInfo) error {
	names := []string{
		string(Leader), string(Follower), string(Backup), string(Witness), string(Manager), string(Participant),
		string(All), string(Any), string(Clients),
	}
	servers := 0
	for _, m := range machines {
		if strings.EqualFold(m.Name, string(t)) {
			return nil
		}
		if len(m.Roles) > 0 {
			servers++
		}
		if m.Site != "" && !slices.Contains(names, m.Site) {
			names = append(names, m.Site)
		}
	}
	if _, err := units.ParseName(string(t), names); err != nil {
		return fmt.Errorf("no host is called %q; the servers are n1 to n%d, or %s",
			t, servers, units.Suggest(string(t), names))
	}
	return nil
}

// resolveTargets turns a fault's targets into hosts as of now.
func (s *Schedule) resolveTargets(f *Fault, trigger protocols.Host) [][]protocols.Host {
	groups := make([][]protocols.Host, len(f.Targets))
	var selected []protocols.Host
	for i, targets := range f.Targets {
		for _, t := range targets {
			for _, h := range s.resolveTarget(t, selected, trigger) {
				if !slices.Contains(groups[i], h) {
					groups[i], selected = append(groups[i], h), append(selected, h)
				}
			}
		}
	}
	return groups
}

func (s *Schedule) resolveTarget(t Target, selected []protocols.Host, trigger protocols.Host) []protocols.Host {
	leaders := s.leaders()
	isAvailableFollower := func(h protocols.Host) bool {
		return h != leaders[0] && !s.Host(h).Down && !slices.Contains(selected, h)
	}
	member := func(h protocols.Host) bool {
		if s.members != nil {
			return slices.Contains(s.members.Members, h)
		}
		return s.hasRole(h, protocols.Replica)
	}
	switch Target(strings.ToLower(string(t))) {
	case Leader:
		return leaders[:1]
	case Witness:
		isWitness := func(h protocols.Host) bool { return s.hasRole(h, protocols.Witness) && isAvailableFollower(h) }
		if found := s.filterHosts(isWitness); found != nil {
			return found[:1]
		}
		fallthrough
	case Follower, Backup:
		found := s.filterHosts(func(h protocols.Host) bool { return member(h) && isAvailableFollower(h) })
		return found[:min(1, len(found))]
	case Manager:
		last := leaders[len(leaders)-1]
		return s.filterHosts(func(h protocols.Host) bool { return h == last && s.hasRole(h, protocols.Manager) })
	case Participant:
		return s.filterHosts(func(h protocols.Host) bool { return s.hasRole(h, protocols.Participant) && h == leaders[1] })
	case Any:
		return s.filterHosts(func(h protocols.Host) bool { return h == trigger && int(h) < s.ServerCount })
	case All:
		return s.filterHosts(func(h protocols.Host) bool { return int(h) < s.ServerCount })
	case Clients:
		return s.filterHosts(func(h protocols.Host) bool { return int(h) >= s.ServerCount })
	}
	hasName := func(h protocols.Host) bool { return strings.EqualFold(s.hostInfos[h].Name, string(t)) }
	if named := s.filterHosts(hasName); named != nil {
		return named
	}
	return s.filterHosts(func(h protocols.Host) bool {
		return int(h) < s.ServerCount && strings.EqualFold(s.hostInfos[h].Site, string(t))
	})
}

func (s *Schedule) hasRole(h protocols.Host, r protocols.Role) bool {
	return slices.Contains(s.hostInfos[h].Roles, r)
}

func (s *Schedule) filterHosts(match func(protocols.Host) bool) (found []protocols.Host) {
	for h := range protocols.Host(len(s.hostInfos)) {
		if match(h) {
			found = append(found, h)
		}
	}
	return found
}
