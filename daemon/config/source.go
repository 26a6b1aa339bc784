package config

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/dsn"
)

var urlScheme = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*):(//)?`)

func (d decoder) readSource(name string, n *node) {
	if earlier := d.sourcesAt[name]; earlier != nil {
		d.failAt(n, "it is already defined at %s", earlier)
		return
	}
	if d.sourcesAt[name] = n; len(d.sourcesAt) > maxSources {
		if len(d.sourcesAt) == maxSources+1 {
			d.failAt(n, "there are more than %d sources", maxSources)
		}
		return
	}
	keys := builtInSource
	usable := d.table(n, "", reflect.ValueOf(&keys).Elem())
	d.hideSourceSecrets(n, keys)
	d.checkHeaders(n.fields["headers"], "headers")
	defaultIdle := n.fields["max_idle_connections"] == nil
	if defaultIdle {
		keys.MaxIdleConnections = keys.MaxConnections
	} else if usable && keys.MaxIdleConnections > keys.MaxConnections {
		d.failAt(n.find("max_idle_connections"), "max_idle_connections is more than max_connections, which is %d", keys.MaxConnections)
	}
	if ssh := keys.SSH; ssh != nil {
		if _, _, err := net.SplitHostPort(ssh.Host); err != nil {
			ssh.Host = net.JoinHostPort(strings.Trim(ssh.Host, "[]"), "22")
		}
		ssh.KeyFile, ssh.KnownHosts = d.resolve(ssh.KeyFile), d.resolve(cmp.Or(ssh.KnownHosts, "~/.ssh/known_hosts"))
	}

	source := &Source{
		Settings: drivers.Settings{
			Name: name, URL: strings.TrimSpace(keys.URL), Driver: keys.Driver, Password: keys.Password, Dir: d.dir,
			MaxConnections: keys.MaxConnections, MaxIdleConnections: keys.MaxIdleConnections,
			ConnectionLifetime: keys.ConnectionLifetime, ConnectionIdleTime: keys.ConnectionIdleTime,
			Publication: keys.Publication, UnboundedLog: keys.UnboundedLog,
			Auth: keys.Auth, Headers: keys.Headers, RateLimit: drivers.Rate(keys.RateLimit),
		},
		SSH: keys.SSH, DefaultIdle: defaultIdle,
	}
	d.config.Sources[name] = source
	if !d.pickDriver(source, n) || !d.escapeLogins(source, n) {
		return
	}
	source.Server, source.Location = locate(source, n.find("url").secretVariables)
	source.Hash = privateHash(slices.Concat(n.sum(true), []byte(d.dir), d.outsideState(source)))
	if scheme := strings.ToLower(urlScheme.FindString(source.URL)); keys.Driver == "" && !strings.HasPrefix(scheme, "http") {
		for _, key := range []string{"headers", "rate_limit"} {
			if at := n.fields[key]; at != nil && !at.unusable {
				usable = d.failAt(at, "%s has no effect, since this is no HTTP source", key)
			}
		}
	}
	for _, key := range []string{"publication", "unbounded_log"} {
		if at := n.fields[key]; at != nil && !at.unusable && source.Driver.Name != "postgres" {
			d.failAt(at, "%s has no effect, since this is no Postgres source", key)
		}
	}
	if opened, err := source.Driver.Open(source.Settings); err == nil {
		d.opened[name], d.traits[name] = opened, opened.Traits()
	} else if usable {
		d.failAt(placeOf(err, n, n), "%v", err)
	}
}

// escapeLogins respells a source's URLs so that every client library finds the same password in them.
func (d decoder) escapeLogins(source *Source, n *node) bool {
	if source.Driver.Name == "sqlite" || source.Driver.Name == "dir" {
		return true
	}
	escape := func(key string, text *string) bool {
		if n.find(key).unusable || !dsn.HasScheme(*text) || dsn.IsMySQL(*text) {
			return true
		}
		address, err := dsn.Parse(*text)
		if err == nil {
			*text = address.String()
			return true
		}
		// A URL with no "@" has no password that could leak, so the driver is left to give a more exact error.
		return !strings.Contains(*text, "@") || d.failAt(n.find(key), "%s: %v", key, err)
	}
	if oauth := source.Auth.OAuth2; oauth != nil && !escape("auth.oauth2.token_url", &oauth.TokenURL) {
		return false
	}
	return escape("url", &source.URL)
}

// placeOf is the key that a driver's error blames, or else the fallback.
func placeOf(err error, table, fallback *node) *node {
	if setting, ok := errors.AsType[*drivers.SettingError](err); ok {
		return table.find(setting.Key)
	}
	return fallback
}

func (d decoder) hideSourceSecrets(n *node, keys sourceKeys) {
	secrets := d.config.secrets
	secrets.hideIn(n, false)
	secrets.Add(keys.Password)
	secrets.AddAddress(strings.TrimSpace(keys.URL))
	if !dsn.HasScheme(keys.URL) && !dsn.IsKeywords(keys.URL) {
		// A login may have been written without its scheme, or without the slashes.
		secrets.AddURL("scheme://" + keys.URL)
	}
	for _, secret := range keys.Auth.Secrets() {
		secrets.AddHeader(secret)
	}
	if basic := keys.Auth.Basic; basic != nil {
		secrets.AddLogin(basic.User, basic.Password)
		if basic.Password == "" {
			secrets.Add(basic.User)
		}
	}
	if oauth := keys.Auth.OAuth2; oauth != nil {
		secrets.AddLogin(oauth.ClientID, oauth.ClientSecret)
		secrets.AddLogin(url.QueryEscape(oauth.ClientID), url.QueryEscape(oauth.ClientSecret))
	}
	if address, err := dsn.Parse(keys.URL); err == nil && keys.Password != "" {
		secrets.AddLogin(address.User.Username(), keys.Password)
	}
}

func (d decoder) pickDriver(source *Source, n *node) bool {
	key, wanted := "driver", strings.ToLower(source.Settings.Driver)
	scheme := urlScheme.FindStringSubmatch(source.URL)
	switch {
	case wanted != "":
	case n.find("driver").unusable:
		return false
	case dsn.IsMySQL(source.URL) && !dsn.HasScheme(source.URL):
		wanted = "mysql"
	case dsn.IsKeywords(source.URL):
		wanted = "postgres"
	case scheme != nil:
		key, wanted = "url", strings.ToLower(scheme[1])
	case n.find("url").unusable:
		return false
	case n.fields["url"] == nil:
		return d.failAt(n, `it needs a "url"`)
	default:
		// Only what the file says is quoted: a variable's value may be a secret.
		written, _ := n.find("url").value.(string)
		if bare := bareVariable.FindStringSubmatch(written); bare != nil {
			return d.failAt(n.find("url"), `url: a variable needs braces, as in "${%s}"`, bare[1])
		}
		return d.failAt(n.find("url"), `url must start with a scheme, as in "postgres://user@host/db" or "sqlite:data.db"`)
	}
	var choices []string
	for _, driver := range d.Drivers {
		names := driver.Schemes
		if key == "driver" {
			names = []string{driver.Name}
		}
		if slices.Contains(names, wanted) {
			source.Driver = driver
			return true
		}
		choices = append(choices, names...)
	}
	if n.find(key).unusable {
		return false
	}
	if key == "url" {
		return d.failAt(n.find(key), "url has the unknown scheme %q%s", wanted, hint(wanted, choices))
	}
	return d.failAt(n.find(key), "unknown driver %q%s", wanted, hint(wanted, choices))
}

func (d decoder) checkHeaders(headers *node, key string) {
	if headers == nil {
		return
	}
	for _, name := range headers.order {
		if n := headers.fields[name]; !httpguts.ValidHeaderFieldName(name) {
			d.failAt(n, "%s: a header's name has only letters, digits and dashes", key)
		} else if !httpguts.ValidHeaderFieldValue(n.text) {
			d.failAt(n, "%s.%s has a line break or another control character", key, name)
		}
	}
}
