package config

import (
	"maps"
	"slices"

	"github.com/rowmill/rowmill/daemon/schedule"
)

// eachMinute is when the catalog of a followed pattern is read. The text is valid, so there is no error.
var eachMinute, _ = schedule.Parse("@every 1m", "")

// readFollow reads follow, and takes from a followed dataset the defaults that cannot apply to it.
func (def *definition) readFollow(d *Dataset) {
	if d.Follow = def.keys.Follow; !d.Follow {
		return
	}
	d.Group, d.Undo, d.UndoWhileSmall = "", 0, false
	if at := def.node.find("deletes").fields["schedule"]; d.DeletesSchedule != nil && !def.inherited["deletes"] {
		def.failAt(at, "deletes.schedule cannot be used with follow, which applies each delete as it commits")
	}
	d.DeletesSchedule = nil
}

// Followed returns the enabled datasets that follow a log, by their source's name and in the order of their own.
// A source is listed even with none, if a pattern may yet find it some.
func (c *Config) Followed() map[string][]*Dataset {
	followed := map[string][]*Dataset{}
	for _, p := range c.Patterns {
		if p.Follows {
			followed[p.Source] = nil
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Datasets)) {
		if d := c.Datasets[name]; d.Follow && d.Enabled {
			followed[d.Source] = append(followed[d.Source], d)
		}
	}
	return followed
}
