// Package config reads a folder of TOML files into validated sources, datasets and groups. [Load] returns either a
// [Config] or all the mistakes that it found, each with its file and line. The keys are declared in keys.go.
//
// One table in a file can make many datasets:
//
//		[dataset.shop]
//		source   = "shop"
//		tables   = ["orders", "sales.*"]
//		strategy = "replace"
//
//	  - This table is a definition. It makes the dataset shop.orders at once.
//	  - "sales.*" is a pattern. Load connects to nothing, so it only returns a [Pattern]. Package patterns lists the
//	    source's tables, and [Config.WithMatches] then adds a dataset for each match, such as shop.sales.leads.
//	  - An override, such as [dataset.shop.overrides.orders], gives one table other keys.
//	  - A recipe is a definition or an override that has been validated, and can make the dataset for any source and
//	    table.
//	  - A stand-in is a dataset that always fails, here named "shop.*". It exists while a pattern has an error, so that
//	    the error shows in the datasets' health.
//
// In this package a fault is a mistake in the config, a key is a TOML key, and a selection is what a dataset reads: its
// query, table, request or files.
package config

import (
	"time"

	"github.com/rowmill/rowmill/daemon/schedule"
	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/refresh/spec"
)

// Config is the definitions of a whole folder, by name. It must not be modified.
type Config struct {
	Sources  map[string]*Source
	Datasets map[string]*Dataset
	Groups   map[string]*Group
	// Patterns are the definitions whose tables are known only from a source's catalog. WithMatches adds their
	// datasets.
	Patterns []*Pattern
	// ReadAt is when the files were read.
	ReadAt time.Time

	secrets *secrets
	// written are the datasets that the files name, and writtenGroups are the groups, as they were before assemble
	// linked the two.
	written       []madeDataset
	writtenGroups map[string]Group
}

// Source is a validated [source.NAME] table.
type Source struct {
	drivers.Settings
	// Driver opens the source. Settings.Driver is only what the "driver" key said.
	Driver drivers.Driver
	// SSH is nil unless the source is reached through a bastion.
	SSH *SSH
	// Hash changes when any setting does, or a file of credentials that the URL names. It is derived from secrets, so
	// it can be compared only within this process.
	Hash string
	// Location is a hash of where the source is: its driver, hosts, database and bastion, but not its
	// user, password or tuning. It is the same in every process, and derived from no secret.
	Location string
	// Server is the part of Location that all the databases of one server have in common.
	Server string
	// DefaultIdle says that max_idle_connections is not set.
	DefaultIdle bool
}

// SSH is a bastion: an SSH server through which a source is reached.
type SSH struct {
	// Host is host:port.
	Host string `toml:"host" required:"true"`
	User string `toml:"user" required:"true"`
	// KeyFile is the absolute path of the private key.
	KeyFile string `toml:"key_file" required:"true"`
	// Passphrase unlocks an encrypted key.
	Passphrase string `toml:"passphrase"`
	// KnownHosts is an absolute path. The default is ~/.ssh/known_hosts.
	KnownHosts string `toml:"known_hosts"`
}

// Dataset is a validated [dataset.NAME] table, or one of the datasets that its "tables" and "sources" expand to.
type Dataset struct {
	spec.Dataset
	// Definition is the NAME of the [dataset.NAME] that made it.
	Definition string
	// SourceTable is the table that it is made for, or empty. Unlike Table it is also set if a query is read in the table's place.
	SourceTable string
	// Match is nil unless a pattern matched its table.
	Match *Match
	// Group is the name of the dataset's group, or empty.
	Group string
	// AsideFrom is the group that the dataset was taken out of, so that its Fault does not fail the other members.
	AsideFrom string
	// Schedule is nil for a member of a group, and for a dataset that is refreshed only when asked.
	// DeletesSchedule is nil when Deletes is empty.
	Schedule, DeletesSchedule *schedule.Schedule
	// Reconcile is when the whole table is compared with its source and repaired, or nil for never.
	// ReconcileByDefault says that no key asked for it, so that its runs may be spread over the day.
	Reconcile          *schedule.Schedule
	ReconcileByDefault bool
	// StaleAfter is the age of the last success at which the dataset is late, or zero for none. A member that sets none has its group's.
	StaleAfter time.Duration
	// StartScheduled says that a new dataset waits for its schedule instead of loading at once.
	StartScheduled bool
	Enabled        bool
	Description    string
	Tags           []string
	// Retries is the number of further attempts after a retryable fault.
	Retries int
	// File and Line are where the definition begins.
	File string
	Line int
	// Hash changes when the definition does. It is the same in every process and folder, and derived from no secret.
	// A member's Hash changes whenever its group's does.
	Hash string
	// Fingerprint changes when Hash or any of the dataset's secrets does. It can be compared only within this process.
	Fingerprint string
}

// Group is a validated [group.NAME] table, and the datasets that name it.
type Group struct {
	spec.Group
	// Members are the names of its datasets, sorted.
	Members []string
	// Schedule is nil for a group that is refreshed only when asked.
	Schedule *schedule.Schedule
	// StaleAfter is zero unless the group sets it.
	StaleAfter time.Duration
	// Hash changes when the group's definition, its list of members or a member's definition does.
	// It is the same in every process and folder, and derived from no secret.
	Hash string
	// Fingerprint changes when Hash or any of the group's own secrets does. It can be compared only within this
	// process.
	Fingerprint string
	// File and Line are where the definition begins.
	File string
	Line int
}

// Options are what Load needs from its caller.
type Options struct {
	// Drivers are the kinds of source that may be named.
	Drivers []drivers.Driver
	// NoEnv lets variables be unset and secret files be missing. Whatever depends on
	// one goes unchecked, so such a Config must not be run.
	NoEnv bool
	// EmptyFiles allows empty files. The shell makes one for "rowmill discover shop > conf.d/shop.toml" before the
	// command runs.
	EmptyFiles bool
	// LookupEnv finds a variable. The default is os.LookupEnv.
	LookupEnv func(name string) (string, bool)
}
