package config

import (
	"cmp"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"time"

	"github.com/rowmill/rowmill/drivers"
)

// The limits of a configuration. docs/configuration.md states each.
const (
	maxFileSize    = 4 << 20
	maxIncludeSize = 1 << 20
	maxTotalSize   = 64 << 20
	maxFiles       = 10_000
	maxEntries     = 100_000
	maxFolderDepth = 16
	maxNesting     = 32
	maxKeyLength   = 255
	maxDatasets    = 20_000
	maxSources     = 5_000
)

// loader holds the state of one call of Load.
type loader struct {
	Options
	faultList
	config *Config
	// size counts the bytes read and expanded so far.
	size int
	// incomplete says that a file could not be read, so a name that seems undefined may be defined there.
	incomplete bool

	sourcesAt, groupsAt map[string]*node
	// opened are the sources whose drivers could be opened, which does not connect. They validate each dataset's
	// selection.
	opened map[string]drivers.Source
	traits map[string]drivers.Traits
}

// Load reads every TOML file under dir, which may also be a single file. It connects to nothing.
// The error is a Faults, which lists all that is wrong.
func Load(dir string, opts Options) (*Config, error) {
	if opts.LookupEnv == nil {
		opts.LookupEnv = os.LookupEnv
	}
	l := &loader{
		Options: opts,
		config: &Config{
			Sources: map[string]*Source{}, Datasets: map[string]*Dataset{}, ReadAt: time.Now(),
			secrets: &secrets{}, writtenGroups: map[string]Group{},
		},
		traits:    map[string]drivers.Traits{},
		sourcesAt: map[string]*node{},
		groupsAt:  map[string]*node{},
		opened:    map[string]drivers.Source{},
	}
	defer func() {
		for _, source := range l.opened {
			source.Close()
		}
	}()

	var definitions []*definition
	for _, path := range l.findFiles(dir) {
		definitions = append(definitions, l.readFile(path)...)
	}
	l.expandAll(definitions)
	l.checkGroups(definitions)
	l.checkParents()
	l.checkRenames()
	l.checkSharedTables()
	if len(l.faults) == 0 && len(l.sourcesAt) == 0 && len(definitions) == 0 {
		l.add(&node{file: dir}, "", "nothing is defined; add a .toml file with a [source.NAME] and a [dataset.NAME]")
	}
	if len(l.faults) > 0 {
		return nil, l.report(l.config.Redact)
	}
	l.config.assemble(l.config.written)
	return l.config, nil
}

// readFile adds the file's sources and groups, and returns its datasets' definitions.
func (l *loader) readFile(path string) (definitions []*definition) {
	if l.size > maxTotalSize {
		return nil
	}
	root := l.parseFile(path)
	dir, err := filepath.Abs(filepath.Dir(path))
	if root == nil || err != nil {
		l.incomplete = true
		return nil
	}
	file := decoder{loader: l, dir: dir}
	file.refuseUnknownKeys(root, "", reflect.TypeFor[fileKeys]())

	for name, n := range file.section(root, "source") {
		file.about("source", name).readSource(name, n)
	}
	for name, n := range file.section(root, "group") {
		file.about("group", name).readGroup(name, n)
	}
	defaults := &definition{node: &node{}, keys: builtInDefaults}
	if n := root.fields["defaults"]; n != nil {
		defaults = decoder{loader: l, dir: dir, subject: "defaults"}.readDefinition("", n)
		defaults.refuse("belongs to one dataset, not to [defaults]", "renamed_from", "overrides")
	}
	inheritedSize := defaults.node.size()
	for name, n := range file.section(root, "dataset") {
		if err := l.count(inheritedSize); err != nil {
			file.failAt(n, "%v, with [defaults] counted for each dataset", err)
			break
		}
		def := file.about("dataset", name).readDefinition(name, n)
		def.inherit(defaults)
		definitions = append(definitions, def)
	}
	return definitions
}

var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.-]*$`)

// section yields the tables [kind.NAME], in the file's order.
func (d decoder) section(root *node, kind string) iter.Seq2[string, *node] {
	return func(yield func(string, *node) bool) {
		section := cmp.Or(root.fields[kind], &node{fields: map[string]*node{}})
		if section.fields == nil {
			d.incomplete = true
			d.failAt(section, "write each %s as [%[1]s.NAME], in single brackets", kind)
		}
		for _, name := range section.order {
			n := section.fields[name]
			if n.fields == nil {
				d.incomplete = true
				d.failAt(n, "%q is not a table; write each %s as [%[2]s.NAME], in single brackets", name, kind)
				continue
			}
			if !validName.MatchString(name) {
				d.about(kind, name).failAt(n, `a name has only letters, digits, "_", "-" and ".", and starts with neither of the last two`)
			}
			if !yield(name, n) {
				return
			}
		}
	}
}
