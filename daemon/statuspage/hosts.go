package statuspage

import (
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

const unknownHost = "The status page is not served under this host name. Use the daemon's IP address, or add the name to ROWMILL_PAGE_HOSTS."

// hosts are the names under which the pages are served. Checking them stops DNS rebinding, in which a web site points
// its own name at this daemon so that a visitor's browser reads the pages for it. The check applies on every interface,
// since a container cannot tell that its port is published only on loopback.
type hosts []string

func knownHosts(list string) (known hosts) {
	own, _ := os.Hostname()
	for name := range strings.SplitSeq(list+","+own, ",") {
		known = append(known, hostName(strings.TrimSpace(name)))
	}
	return known
}

// has reports whether a Host header is allowed. Names that no stranger can register are always allowed: an IP address,
// a name without a dot, and a name under localhost.
func (h hosts) has(header string) bool {
	name := hostName(header)
	_, notAddress := netip.ParseAddr(name)
	return notAddress == nil || !strings.Contains(name, ".") || strings.HasSuffix(name, ".localhost") || slices.Contains(h, name)
}

func hostName(hostAndPort string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: hostAndPort}).Hostname()), ".")
}
