package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quorumlab/quorumlab/harness/experiment"
	"github.com/quorumlab/quorumlab/harness/placement"
	"github.com/quorumlab/quorumlab/harness/trial"
	"github.com/quorumlab/quorumlab/protocols"
	"github.com/quorumlab/quorumlab/protocols/units"
	"github.com/quorumlab/quorumlab/results"
)

// placeDefaults is a light open loop, long enough for a p99.
const placeDefaults = "{repeats: 1, warmup: 1s, duration: 20s, clients: {rate: 100}}"

// maxPlacedReplicas bounds the flags before the experiment checks its own limit.
const maxPlacedReplicas = 31

type placeFlags struct {
	matrix, objective, out          string
	sites, clients, protocols, sets []string
	// inputs lists the files that the command reads.
	inputs []string
	force  bool
	query  placement.Query
}

func (a *app) newPlaceCommand() *cobra.Command {
	var f placeFlags
	cmd := &cobra.Command{
		Use:   "place",
		Short: "Rank protocols, sites and leaders for your clients, healthy and with each site lost",
		Long: "Estimates select the finalists, and every latency comes from simulating those. Placements\n" +
			"within 2% on the objective are ranked by latency after the worst loss of a site, then by p99.\n" +
			"The winner is written as an experiment, with timeouts that suit it.",
		Example: "  quorumlab place --sites us-east-1,eu-west-1,us-west-2 --set workload.conflict=5%\n" +
			"  quorumlab place --matrix rtt.csv --replicas 5 --clients us-east-1=3,eu-west-1 --objective p99",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd, a.protocols) },
	}
	flags, q := cmd.Flags(), &f.query
	flags.SortFlags = false
	flags.StringVar(&f.matrix, "matrix", experiment.FiveRegions, "the RTT matrix")
	flags.StringSliceVar(&f.sites, "sites", nil, "the sites that may hold a replica (default: all)")
	flags.IntVar(&q.Replicas, "replicas", 3, "the number of replicas")
	flags.IntVar(&q.MaxPerSite, "max-per-site", 1, "the most replicas at one site")
	flags.StringSliceVar(&f.clients, "clients", nil, "the clients' sites, each as SITE or SITE=WEIGHT (default: --sites)")
	flags.StringSliceVar(&f.protocols, "protocols", []string{"raft", "multipaxos", "curp", "twophase"},
		"the protocols to rank")
	flags.StringVar(&f.objective, "objective", string(placement.Mean), "the latency to minimise: mean, p50 or p99")
	flags.StringArrayVar(&f.sets, "set", nil, "set a key of the experiment as `KEY=VALUE`; repeatable")
	flags.IntVar(&q.Finalists, "finalists", 8, "placements that each estimate selects; 0 simulates every one")
	flags.IntVarP(&q.Workers, "jobs", "j", runtime.GOMAXPROCS(0), "the number of concurrent simulations")
	flags.StringVarP(&f.out, "out", "o", "", "the output directory (default out/place)")
	flags.BoolVar(&f.force, "force", false, "replace the ranking that the output directory holds")
	return cmd
}

func (f *placeFlags) run(cmd *cobra.Command, available []protocols.Protocol) error {
	if err := f.buildQuery(cmd.ErrOrStderr(), available); err != nil {
		return inputError(err)
	}
	dir, err := f.openOutput()
	if err != nil {
		return err
	}
	defer dir.Close()
	f.out = dir.Path()
	finalists, err := f.query.SelectFinalists(cmd.Context())
	if err != nil {
		return inputError(err)
	}
	bar := newProgress(cmd.ErrOrStderr(), "finalists", len(finalists))
	err = f.query.Rank(cmd.Context(), finalists, bar.step)
	bar.finish()
	if err != nil {
		return err
	}
	return errors.Join(savePlacements(dir, finalists), f.print(cmd.OutOrStdout(), finalists))
}

func (f *placeFlags) openOutput() (*results.Directory, error) {
	accept := func(dir *results.Directory) error {
		err := dir.CheckWritable(placementsFile, lossesFile, winnerFile)
		if err == nil && !f.force && dir.Contains(placementsFile) {
			return dir.Conflictf("holds a ranking; choose another --out, or add --force to replace it")
		}
		return err
	}
	return openOutput(f.out, "place", results.PlacementOutput, accept, f.inputs...)
}

func formatYAMLList(names []string) string {
	var items []string
	for _, name := range names {
		items = append(items, strconv.Quote(name))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (f *placeFlags) checkRanges() error {
	q := &f.query
	switch {
	case q.Finalists < 0:
		return fmt.Errorf("--finalists must be 0 or more, got %d", q.Finalists)
	case q.MaxPerSite < 1 || q.MaxPerSite > maxPlacedReplicas:
		return fmt.Errorf("--max-per-site must be between 1 and %d, got %d", maxPlacedReplicas, q.MaxPerSite)
	case q.Replicas < 1 || q.Replicas > maxPlacedReplicas:
		return fmt.Errorf("--replicas must be between 1 and %d, got %d", maxPlacedReplicas, q.Replicas)
	case q.Workers < 1:
		return fmt.Errorf("--jobs must be 1 or more, got %d", q.Workers)
	}
	objectives := []string{string(placement.Mean), string(placement.P50), string(placement.P99)}
	i, err := units.ParseName(f.objective, objectives)
	if err != nil {
		return fmt.Errorf("--objective: %w", err)
	}
	q.Objective = placement.Objective(objectives[i])
	return nil
}

// buildQuery completes f.query from the flags, and names on w the sites that it leaves out.
func (f *placeFlags) buildQuery(w io.Writer, available []protocols.Protocol) error {
	if err := f.checkRanges(); err != nil {
		return err
	}
	network, err := experiment.LoadMatrix(f.matrix)
	if err != nil {
		return fmt.Errorf("--matrix: %w", err)
	}
	if len(f.sites) == 0 {
		f.sites = network.Sites
	}
	var sites []trial.Site
	for _, name := range f.sites {
		i, err := units.ParseName(name, network.Sites)
		if err != nil {
			return fmt.Errorf("--sites: %w", err)
		} else if !slices.Contains(sites, trial.Site(i)) {
			sites = append(sites, trial.Site(i))
		}
	}
	clients, err := parseClientSites(f.clients, network.Sites)
	if err != nil {
		return fmt.Errorf("--clients: %w", err)
	}
	q := &f.query
	var notes []string
	q.Sites, clients, notes = placement.SelectMeasuredSites(&network, sites, clients)
	for _, note := range notes {
		fmt.Fprintln(w, "note:", note)
	}
	first, err := q.FindSites(&network)
	if err != nil {
		return err
	}
	formatSites := func(sites []trial.Site) string {
		var names []string
		for _, site := range sites {
			names = append(names, network.Sites[site])
		}
		return formatYAMLList(names)
	}
	e, err := experiment.Parse(placeDefaults, available, slices.Concat([]string{
		"network.matrix=" + strconv.Quote(f.matrix), "protocols=" + formatYAMLList(f.protocols),
		"clients.sites=" + formatSites(clients), fmt.Sprint("clients.count=", len(clients)),
	}, f.sets, []string{"repeats=1", "cluster.replicas=" + formatSites(first)})...)
	if err != nil {
		return err
	}
	if len(e.Studies) > 1 || len(e.Studies[0].Axes) > 0 || e.Jobs[0].Runtime != results.RuntimeSim || e.Jobs[0].PeakP99 > 0 {
		return errors.New("place simulates one set-up; remove the sweep, the studies, the search or the runtime")
	}
	if !slices.Equal(e.Jobs[0].Spec.Network.Sites, network.Sites) {
		return errors.New("--set: give the network with --matrix")
	}
	q.Jobs, f.inputs = e.Jobs, append(e.SourcePaths, f.matrix)
	return nil
}

// parseClientSites lists each site as often as its share of the clients calls for.
func parseClientSites(given, known []string) (sites []trial.Site, err error) {
	const maxWeight = 1000
	weights, divisor := make([]int, len(known)), 0
	for _, item := range given {
		name, weightText, _ := strings.Cut(item, "=")
		i, unknown := units.ParseName(name, known)
		weight, err := units.WithRange(1, maxWeight, units.ParseCount)(strings.TrimSuffix(cmp.Or(weightText, "1"), "%"))
		if err := cmp.Or(unknown, err); err != nil {
			return nil, err
		}
		weights[i] += weight
		for weight > 0 {
			divisor, weight = weight, divisor%weight
		}
	}
	for i, weight := range weights {
		sites = append(sites, slices.Repeat([]trial.Site{trial.Site(i)}, weight/max(divisor, 1))...)
	}
	return sites, nil
}
