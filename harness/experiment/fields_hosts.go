package experiment

import (
	"errors"
	"regexp"

	"github.com/quorumlab/quorumlab/harness/trial"
)

// hostFields are decoded only: they do not belong to a trial.Spec, and have no defaults to write.
func (s *setup) hostFields() []field {
	r := &s.remote
	return []field{
		{path: "hosts.servers", value: bindMachines(&r.Servers, "hosts.servers")},
		{path: "hosts.clients", value: bindMachines(&r.Clients, "hosts.clients"), resolve: func(*node) error {
			if (len(r.Servers) == 0) != (len(r.Clients) == 0) {
				return s.tree.get("hosts").wrapError("hosts", errors.New("needs both `servers: [...]` and `clients: [...]`"))
			}
			return nil
		}},
		{path: "hosts.dir", value: binding{decode: stringType.bind(&r.Dir).decode}},
		{path: "hosts.ssh_config", value: bindPath(&r.SSHConfig)},
		{path: "hosts.port", value: binding{decode: countRange(0, 65000).bind(&r.Port).decode}},
	}
}

var sshDestination = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@:/\[\]-]*$`)

func bindMachines(machines *[]trial.RemoteMachine, path string) binding {
	return binding{decode: func(n *node) error {
		for _, item := range n.asList() {
			m := trial.RemoteMachine{SSH: item.text}
			keys := bindings{
				"ssh": stringType.bind(&m.SSH), "address": stringType.bind(&m.Address), "binary": bindPath(&m.Binary),
			}
			if item.kind != scalar {
				if err := keys.decode(item, path); err != nil {
					return err
				}
			}
			if !sshDestination.MatchString(m.SSH) {
				return item.errorf(path, "%q is not a machine; write a name as ssh takes it, such as user@node1", m.SSH)
			}
			*machines = append(*machines, m)
		}
		return nil
	}}
}

// bindPath decodes a file name that is relative to the experiment file.
func bindPath(path *string) binding {
	return binding{decode: func(n *node) error {
		if n.text != "" {
			*path = n.resolvePath()
		}
		return requireScalar(n)
	}}
}
