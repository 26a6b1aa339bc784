package httpapi

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rowmill/rowmill/drivers/httpapi/rawjson"
)

const messageNames = `(err(or)?_?)?(messages?|msg|details?|reason)|err(ors?)?|error_?description|faults?|exception`

var (
	// messageField matches the names under which APIs commonly explain an error.
	messageField = regexp.MustCompile(`(?i)^(` + messageNames + `)$`)
	// errorField matches those, and the other names that an error commonly has.
	errorField = regexp.MustCompile(`(?i)^(` + messageNames + `|(err(or)?_?|status_?)?code|status|ok|success|type|title|documentation_url)$`)
)

// reportsError reports whether an object has a member, other than an exempt one, by which APIs commonly report an error.
func reportsError(object rawjson.Value, exempt func(name string) bool) bool {
	for name, value := range object.Members() {
		var failed bool
		switch strings.ToLower(name) {
		case "error", "errors":
			failed = !value.IsBlank()
		case "ok", "success":
			failed = value.Kind() == jsontext.KindFalse
		case "status":
			failed = slices.Contains([]string{"error", "fail", "failed", "failure"}, strings.ToLower(value.Text()))
		}
		if failed && (exempt == nil || !exempt(name)) {
			return true
		}
	}
	return false
}

// hasErrorCode is reportsError for weaker signs. They count only in a reply with
// no records, since a reply that is itself one record may well have such a field.
func hasErrorCode(object rawjson.Value, exempt func(name string) bool) bool {
	for name, value := range object.Members() {
		var failed bool
		switch strings.ToLower(strings.ReplaceAll(name, "_", "")) {
		case "status", "statuscode", "code":
			failed = value.Int() >= 400 && value.Int() <= 599
		case "errorcode", "errcode":
			failed = value.Int() != 0 && value.Int() != 200
		}
		if failed && (exempt == nil || !exempt(name)) {
			return true
		}
	}
	return false
}

// hasMessage reports whether an object has a message, and no sign of success.
func hasMessage(object rawjson.Value) (found bool) {
	for name, value := range object.Members() {
		if errorField.MatchString(name) && slices.Contains([]string{"true", "ok", "success", "0", "200"}, strings.ToLower(value.Text())) {
			return false
		}
		found = found || messageField.MatchString(name) && !value.IsBlank()
	}
	return found
}

// isOnlyMessage reports whether an object has a message, and no field that an error would lack.
func isOnlyMessage(object rawjson.Value) bool { return hasMessage(object) && ownFields(object) == nil }

// mayBeError reports whether an object has any sign of an error. So have many records.
func mayBeError(object rawjson.Value) bool {
	return hasMessage(object) || reportsError(object, nil) || hasErrorCode(object, nil)
}

// ownFields returns an object's names in lower case, without those that errors commonly have.
func ownFields(object rawjson.Value) (names []string) {
	for name := range object.Members() {
		if !errorField.MatchString(name) {
			names = append(names, strings.ToLower(name))
		}
	}
	return names
}

func (r *Records) reportedError(object rawjson.Value) error {
	return errors.New("the API reports an error in a reply that claims success: " + r.Quote(object.Bytes()))
}
