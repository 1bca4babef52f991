package results

// Study is a part of an experiment with one sweep, and what to show of it.
type Study struct {
	Name  string `json:"name"`
	About string `json:"about,omitempty"`
	// Setup describes what all of its runs have in common.
	Setup string `json:"setup"`
	// Axes are the swept keys, after Case if it has cases.
	Axes []string `json:"axes,omitempty"`
	// AxisInfo describes the axes. Manifests stored before it was added have none.
	AxisInfo  []Axis     `json:"axis_info,omitempty"`
	Protocols []Protocol `json:"protocols"`
	// Charts is empty if the report should choose.
	Charts    []Chart     `json:"charts,omitempty"`
	Claims    []Claim     `json:"claims,omitempty"`
	Published []Published `json:"published,omitempty"`
	// SensitivityOf names the study that this one repeats under single changes to the model.
	SensitivityOf string `json:"sensitivity_of,omitempty"`
}

// Protocol is a protocol or a variant in a study.
type Protocol struct {
	Label string `json:"label"`
	// Differences lists what a variant sets.
	Differences string `json:"differences,omitempty"`
	// Color and Marker, if set, replace the protocol's own in charts.
	Color  Color  `json:"color,omitempty"`
	Marker Marker `json:"marker,omitempty"`
}

// The axes that a sensitivity study adds to those of the study that it repeats.
const (
	// ParameterAxis holds the key of the changed model parameter, or UnchangedModel.
	ParameterAxis = "parameter"
	// SettingAxis holds that parameter's value.
	SettingAxis = "setting"
	// UnchangedModel is the baseline's value of ParameterAxis.
	UnchangedModel = "unchanged"
)

// Claim is a statement to test at every point: that the Y of one protocol, divided
// by that of another, is within bounds. A bound of zero is none.
type Claim struct {
	Says    string  `json:"says"`
	Y       Column  `json:"y"`
	Of      string  `json:"of"`
	Against string  `json:"against"`
	AtLeast float64 `json:"at_least,omitempty"`
	AtMost  float64 `json:"at_most,omitempty"`
}

// Statistic is a way to reduce a column over repeats.
type Statistic string

// The statistics. The zero Statistic is Group.Estimate.
const (
	StatisticMedian Statistic = "median"
	StatisticMax    Statistic = "max"
	StatisticP999   Statistic = "p999"
)

// Statistics lists the statistics.
func Statistics() []Statistic { return []Statistic{StatisticMedian, StatisticMax, StatisticP999} }

// Published is someone else's values, to set beside ours.
type Published struct {
	Source string    `json:"source"`
	Label  string    `json:"protocol"`
	Y      Column    `json:"y"`
	Over   Statistic `json:"over,omitempty"`
	// At, if set, picks the points that have this value on some axis.
	At string `json:"at,omitempty"`
	// Values holds a value for each point, in order.
	Values []float64 `json:"values"`
	// Relative, if set, is the protocol by whose Y the values are divided.
	Relative string `json:"relative,omitempty"`
	// Fitted says that a parameter was chosen to match Values, so they do not count as reproduced.
	Fitted bool `json:"fitted,omitempty"`
	// Note explains a gap.
	Note string `json:"note,omitempty"`
}
