package config

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers/dsn"
	"github.com/rowmill/rowmill/drivers/libpq"
	"github.com/rowmill/rowmill/drivers/redact"
)

// location is where a source is, in a normal form, so that two URLs of one database compare equal. It leaves out the
// user and the credentials.
type location struct {
	// hosts are sorted, and each has its port.
	hosts []string
	// path is the database, the file or an API's path.
	path string
	// parameters are sorted, and each is name=value.
	parameters []string
}

// defaultPorts are by driver, and for HTTP sources by scheme.
var defaultPorts = map[string]string{
	"mysql": "3306", "sqlserver": "1433", "redshift": "5439", "oracle": "1521", "mongodb": "27017",
	"hive": "10000", "hana": "443", "snowflake": "443", "databricks": "443", "sftp": "22", "http": "80", "https": "443",
}

// placeParameters are the parameters of a database's URL that say where its data is.
var placeParameters = []string{
	"account", "catalog", "cluster", "descriptor", "endpoint", "region", "schema", "search_path", "sid", "socket", "workgroup",
}

// locate returns a source's Server and Location. secrets are the values of the secret variables in its URL.
func locate(source *Source, secrets []string) (server, whole string) {
	where := findLocation(source, secrets)
	slices.Sort(where.hosts)
	slices.Sort(where.parameters)
	bastion := ""
	if source.SSH != nil {
		bastion = strings.ToLower(source.SSH.Host)
	}
	server = fmt.Sprintf("%q %q %q", source.Driver.Name, bastion, where.hosts)
	whole = fmt.Sprintf("%s %q %q", server, where.path, where.parameters)
	return publicHash([]byte(server)), publicHash([]byte(whole))
}

func findLocation(source *Source, secrets []string) location {
	switch source.Driver.Name {
	case "sqlite", "dir":
		return locateFile(source.URL, source.Dir)
	case "postgres":
		return locatePostgres(source.URL)
	}
	address, err := dsn.Parse(asURL(source.URL))
	switch {
	case err != nil:
		// Not every address parses as a URL. A preset may have none, and a BigQuery project may have a colon in its
		// name.
		path, _, _ := strings.Cut(redact.WithoutSecrets(source.URL), "?")
		return location{path: path}
	case address.IsHTTP():
		return locateAPI(address, secrets)
	}
	return locateDatabase(address, source.Driver.Name)
}

var searchPathOption = regexp.MustCompile(`search_path=(\S*)`)

// locatePostgres goes by what a connection would use, which may come from PGHOST or a service file.
func locatePostgres(text string) location {
	address, err := libpq.Parse(text, nil)
	if err != nil {
		// The driver reports the error.
		return location{}
	}
	config := address.Config()
	searchPath := config.RuntimeParams["search_path"]
	if option := searchPathOption.FindStringSubmatch(config.RuntimeParams["options"]); option != nil {
		searchPath = cmp.Or(searchPath, option[1])
	}
	return location{
		hosts:      withPorts(strings.Join(address.Places(), ","), ""),
		path:       cmp.Or(config.Database, config.User),
		parameters: []string{"search_path=" + searchPath},
	}
}

var mysqlPlace = regexp.MustCompile(`(?:^|@|://)(tcp[46]?|unix)\(([^)]*)\)(/.*)$`)

// asURL respells MySQL's user:password@tcp(host:port)/database as a URL without the login.
func asURL(address string) string {
	match := mysqlPlace.FindStringSubmatch(address)
	if match == nil {
		return address
	}
	if match[1] == "unix" {
		match[2] = url.PathEscape(match[2])
	}
	return "mysql://" + match[2] + match[3]
}

func locateFile(address, dir string) location {
	path, _, _ := strings.Cut(strings.TrimPrefix(address, urlScheme.FindString(address)), "?")
	path = dsn.Unescape(path)
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return location{path: filepath.Clean(path)}
}

// locateAPI returns the location of an HTTP API. It keeps every query parameter that is not a secret, since any of them
// may select an account.
func locateAPI(address dsn.URL, secrets []string) location {
	for _, secret := range secrets {
		address.Path = strings.ReplaceAll(address.Path, secret, "")
		address.Query = strings.ReplaceAll(address.Query, secret, "")
	}
	where := location{hosts: withPorts(address.Hosts, defaultPorts[address.Scheme]), path: strings.Trim(dsn.Unescape(address.Path), "/")}
	for _, p := range address.Parameters() {
		if !redact.IsSecret(p.Name, p.Value) {
			where.parameters = append(where.parameters, p.Name+"="+p.Value)
		}
	}
	return where
}

func locateDatabase(address dsn.URL, driver string) location {
	hosts, port := address.Hosts, defaultPorts[driver]
	where := location{path: strings.Trim(dsn.Unescape(address.Path), "/")}
	for _, p := range address.Parameters() {
		switch name := strings.ToLower(p.Name); {
		case name == "host":
			hosts = p.Value
		case name == "port":
			port = p.Value
		case name == "database" && driver == "sqlserver" && where.path != "":
			// The path is then the instance.
			where.parameters = append(where.parameters, name+"="+p.Value)
		case name == "database":
			where.path = p.Value
		case slices.Contains(placeParameters, name):
			where.parameters = append(where.parameters, name+"="+p.Value)
		}
	}
	where.hosts = withPorts(hosts, port)
	return where
}

// withPorts splits a list of hosts, and gives the port to those that have none.
func withPorts(hosts, defaultPort string) (addresses []string) {
	for address := range strings.SplitSeq(hosts, ",") {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			host = strings.Trim(address, "[]")
		}
		host = cmp.Or(dsn.Unescape(host), "localhost")
		if isSocket := strings.HasPrefix(host, "/"); !isSocket {
			host = strings.TrimSuffix(strings.ToLower(host), ".")
		}
		addresses = append(addresses, net.JoinHostPort(host, cmp.Or(port, defaultPort)))
	}
	return addresses
}
