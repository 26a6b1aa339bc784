package binlog

import (
	"encoding/json"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/rowmill/rowmill/drivers"
)

// Coordinates are a file of the log, such as "binlog.000007", and an offset in it.
type Coordinates struct {
	File   string `json:"file"`
	Offset uint64 `json:"offset"`
}

// firstOffset is where a file's first event starts.
const firstOffset = 4

// offsetBits leaves room for a file of a terabyte, which only one huge transaction could make.
const offsetBits = 40

func (c Coordinates) String() string { return c.File + ":" + strconv.FormatUint(c.Offset, 10) }

// Position rises from file to file.
func (c Coordinates) Position() drivers.LogPosition {
	return drivers.LogPosition(fileNumber(c.File)<<offsetBits | c.Offset)
}

func fileNumber(file string) uint64 {
	number, _ := strconv.ParseUint(strings.TrimPrefix(path.Ext(file), "."), 10, 64)
	return number
}

// Bookmark is a drivers.Checkpoint with its Detail spelled out.
type Bookmark struct {
	Coordinates
	// Server is the server's UUID, if it has one.
	Server string `json:"server,omitempty"`
	// Origin says when the file was begun, and by which server id.
	Origin string `json:"origin"`
	// Last is the event that ends here, if it is known. A log that was reset or restored has another in its place.
	Last fingerprint `json:"last,omitzero"`
	// Prepared has the start of each XA transaction that is prepared and not yet decided, by its id.
	Prepared map[string]Coordinates `json:"prepared,omitempty"`
	// NotBefore is a time, in Unix seconds, before which nothing that follows was committed.
	NotBefore int64 `json:"not_before,omitempty"`
	// Altered lists the layouts that a statement may have outdated.
	Altered []string `json:"altered,omitempty"`
}

type fingerprint struct {
	Size     uint32 `json:"size"`
	Checksum uint32 `json:"checksum"`
}

// Checkpoint is the form in which the bookmark is stored.
func (b Bookmark) Checkpoint() drivers.Checkpoint {
	// No field can fail to be marshaled.
	detail, _ := json.Marshal(b)
	return drivers.Checkpoint{Position: b.Position(), Text: b.String(), Detail: string(detail)}
}

// ParseBookmark is the inverse of Checkpoint.
func ParseBookmark(checkpoint drivers.Checkpoint) (Bookmark, error) {
	var b Bookmark
	if err := json.Unmarshal([]byte(checkpoint.Detail), &b); err != nil || b.Position() != checkpoint.Position {
		return b, LostError(fmt.Sprintf("the stored position %s is not one of a binary log", checkpoint.Text))
	}
	return b, nil
}

// LostError says why the log cannot be read on from a bookmark.
type LostError string

func (e LostError) Error() string { return string(e) }
