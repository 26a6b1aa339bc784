package jobs

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rowmill/rowmill/daemon/config"
	"github.com/rowmill/rowmill/daemon/following"
	"github.com/rowmill/rowmill/daemon/schedule"
	"github.com/rowmill/rowmill/refresh"
	"github.com/rowmill/rowmill/refresh/follow"
	"github.com/rowmill/rowmill/refresh/spec"
)

// loaded is a config, with when it was read.
type loaded struct {
	*config.Config
	at time.Time
	// definitions has each dataset and each group, by name.
	definitions map[string]*definition
	// located has, for each source, the time since which it has had its present Location.
	located map[string]time.Time
	// severalSources says that the enabled datasets do not all read one source.
	severalSources bool
	// followed is Config.Followed, and members is following.Members.
	followed map[string][]*config.Dataset
	members  map[string]follow.Members
}

// definition is a dataset or a group, as jobs see it. Its exported fields are
// the columns of rowmill.definition, and hold no secret.
type definition struct {
	Name              string         `json:"name"`
	IsGroup           bool           `json:"is_group"`
	Group             string         `json:"group_name,omitempty"`
	Hash              string         `json:"hash"`
	Location          string         `json:"location"`
	Source            string         `json:"source,omitempty"`
	Sources           map[string]int `json:"sources"`
	Strategy          spec.Strategy  `json:"strategy,omitempty"`
	Target            string         `json:"target,omitempty"`
	Targets           []string       `json:"targets"`
	Schedule          string         `json:"schedule,omitempty"`
	DeletesSchedule   string         `json:"deletes_schedule,omitempty"`
	ChecksDeletes     bool           `json:"checks_deletes"`
	ReconcileSchedule string         `json:"reconcile_schedule,omitempty"`
	// StaleAfter is in seconds.
	StaleAfter  float64  `json:"stale_after,omitempty"`
	Retries     int      `json:"retries"`
	Enabled     bool     `json:"enabled"`
	Sends       bool     `json:"sends"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	RenamedFrom string   `json:"renamed_from,omitempty"`

	// Follows is part of the offer, but has no column in rowmill.definition.
	Follows bool `json:"follows,omitempty"`

	// members are the enabled datasets that a job works, in the order of their names.
	members []*config.Dataset
	// group is nil for a dataset.
	group     *spec.Group
	recipient refresh.Recipient
	// schedules has the kinds of job that are scheduled. It may hold nil.
	schedules      map[Kind]*schedule.Schedule
	startScheduled bool
	// since is when this process first had the present Hash. located is the time since which the unit's sources have
	// had their present locations.
	since, located time.Time
}

// load prepares a config. A definition or a location that is the same in the previous config, which may be nil, keeps
// its time.
func load(conf *config.Config, previous *loaded) *loaded {
	if previous == nil {
		previous = &loaded{Config: &config.Config{}}
	}
	l := &loaded{Config: conf, at: time.Now(), definitions: map[string]*definition{}, located: map[string]time.Time{}}
	for name, source := range conf.Sources {
		l.located[name] = l.at
		if before := previous.Sources[name]; before != nil && before.Location == source.Location {
			l.located[name] = previous.located[name]
		}
	}
	for name, group := range conf.Groups {
		l.definitions[name] = l.defineGroup(group)
	}
	used := map[string]int{}
	for name, dataset := range conf.Datasets {
		l.definitions[name] = l.defineDataset(dataset)
		maps.Copy(used, l.definitions[name].Sources)
	}
	l.severalSources, l.followed, l.members = len(used) > 1, conf.Followed(), following.Members(conf)
	for name, d := range l.definitions {
		d.Sends = d.recipient.Deliver != nil || d.recipient.Notify != nil
		d.Schedule, d.DeletesSchedule = scheduleText(d.schedules[Refresh]), scheduleText(d.schedules[Deletes])
		d.ReconcileSchedule = scheduleText(d.schedules[Reconcile])
		d.since = l.at
		if before := previous.definitions[name]; before != nil && before.Hash == d.Hash {
			d.since = before.since
		}
	}
	return l
}

func (l *loaded) defineGroup(group *config.Group) *definition {
	datasets := make([]*config.Dataset, len(group.Members))
	for i, name := range group.Members {
		datasets[i] = l.Datasets[name]
	}
	d := l.defineUnit(datasets)
	d.Name, d.IsGroup, d.Hash = group.Name, true, digest(group.Hash, d.Location)
	d.group, d.schedules = &group.Group, map[Kind]*schedule.Schedule{Refresh: group.Schedule}
	d.recipient = refresh.Recipient{Name: group.Name, Notify: group.Notify}
	return d
}

// defineDataset needs the dataset's group to be defined already.
func (l *loaded) defineDataset(dataset *config.Dataset) *definition {
	d := l.defineUnit([]*config.Dataset{dataset})
	if group := l.definitions[dataset.Group]; group != nil {
		// A group and its members change together, so that one daemon's definitions are in force for all of them.
		d.Location, d.located = group.Location, group.located
	}
	d.Name, d.Group, d.Hash = dataset.Name, dataset.Group, digest(dataset.Hash, d.Location)
	d.Source, d.Strategy, d.Target = dataset.Source, dataset.Strategy, dataset.Into.String()
	d.Description, d.Tags, d.RenamedFrom = l.Redact(dataset.Description), dataset.Tags, dataset.RenamedFrom
	d.schedules = map[Kind]*schedule.Schedule{Refresh: dataset.Schedule, Deletes: dataset.DeletesSchedule, Reconcile: dataset.Reconcile}
	d.Follows = dataset.Follow && dataset.Enabled
	d.ChecksDeletes, d.StaleAfter = dataset.Deletes != "", dataset.StaleAfter.Seconds()
	d.recipient = refresh.Recipient{Name: dataset.Name, Deliver: dataset.Deliver, Notify: dataset.Notify}
	return d
}

// defineUnit fills in what follows from a unit's datasets.
func (l *loaded) defineUnit(datasets []*config.Dataset) *definition {
	d := &definition{Sources: map[string]int{}, Targets: []string{}}
	var locations []string
	for _, dataset := range datasets {
		source := l.Sources[dataset.Source]
		locations = append(locations, source.Location)
		if l.located[dataset.Source].After(d.located) {
			d.located = l.located[dataset.Source]
		}
		if !dataset.Enabled {
			continue
		}
		d.Enabled = true
		d.members = append(d.members, dataset)
		d.Sources[dataset.Source] = source.MaxConnections
		d.Targets = append(d.Targets, dataset.Into.String())
		d.Retries = max(d.Retries, dataset.Retries)
		d.startScheduled = d.startScheduled || dataset.StartScheduled
	}
	slices.Sort(locations)
	d.Location = digest(slices.Compact(locations)...)
	return d
}

func digest(hashes ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, hashes)))
}

func scheduleText(s *schedule.Schedule) string {
	if s == nil {
		return ""
	}
	return s.String()
}

// unitOf returns the name of a member's group. It returns any other name unchanged.
func (l *loaded) unitOf(name string) string {
	if d := l.definitions[name]; d != nil && d.Group != "" {
		return d.Group
	}
	return name
}

// isBackground reports whether a job is a reconcile that neither a request nor a key of the config asked for.
func (l *loaded) isBackground(j *queued) bool {
	wasAskedFor := func(name string) bool { return l.Datasets[name] == nil || !l.Datasets[name].ReconcileByDefault }
	return j.Kind == Reconcile && j.Args.Trigger == bySchedule && !slices.ContainsFunc(j.Args.Datasets, wasAskedFor)
}

// offer is a definition as rowmill.register takes it. Its ages are in seconds.
type offer struct {
	*definition
	Age         float64 `json:"age"`
	LocationAge float64 `json:"location_age"`
}

// offers lists the definitions of these units and of their members. units must be sorted. If it is nil, all definitions
// are listed.
func (l *loaded) offers(units []string) []offer {
	offers, now := []offer{}, time.Now()
	for name, d := range l.definitions {
		if _, asked := slices.BinarySearch(units, l.unitOf(name)); asked || units == nil {
			offers = append(offers, offer{d, now.Sub(d.since).Seconds(), now.Sub(d.located).Seconds()})
		}
	}
	return offers
}
