package web

import (
	"net/http"
	"strings"
	"time"
)

// modified is zero unless the reply has the marks of a stored file. One that is made for each request would never seem to be at rest.
func modified(header http.Header) time.Time {
	when, err := http.ParseTime(header.Get("Last-Modified"))
	if err != nil || header.Get("ETag") == "" && header.Get("Accept-Ranges") != "bytes" {
		return time.Time{}
	}
	return when
}

// condition is the header that asks for a file only if it has changed. The zero condition asks for it in any case.
type condition struct{ header, value string }

// conditionOf returns the condition for the file in a reply. Times are in whole seconds, and many
// servers make their ETags of them, so a file that has only just changed may change again unseen.
func conditionOf(header http.Header) condition {
	when := modified(header)
	now, err := http.ParseTime(header.Get("Date"))
	switch {
	case err == nil && now.Sub(when) < time.Second:
		return condition{}
	case header.Get("ETag") != "":
		return condition{"If-None-Match", header.Get("ETag")}
	case !when.IsZero():
		return condition{"If-Modified-Since", header.Get("Last-Modified")}
	default:
		return condition{}
	}
}

// version is a file's Version: its digest, a hash of its address, and the condition.
func (c condition) version(place, digest string) string {
	return strings.Join([]string{digest, place, c.header, strings.ToValidUTF8(c.value, "")}, " ")
}

// parseVersion returns the condition in a Version, and whether that is of this place.
func parseVersion(version, place string) (condition, bool) {
	fields := strings.SplitN(version, " ", 4)
	if len(fields) < 4 {
		return condition{}, false
	}
	return condition{fields[2], fields[3]}, fields[1] == place
}
