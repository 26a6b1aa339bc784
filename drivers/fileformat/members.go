package fileformat

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rowmill/rowmill/drivers/fileformat/internal/tabular"
	"github.com/rowmill/rowmill/drivers/fileformat/internal/unpack"
)

// member is a file, or one in an archive.
type member struct {
	name  string
	input tabular.Input
	// typeByName is what its extension says, apart from that of a compression.
	typeByName  Type
	compression string
}

// decompressed returns the member without the compression that its name tells of.
func (m member) decompressed() (_ member, isZip bool) {
	inner, compression := unpack.Split(m.name)
	if compression != "" {
		m.input, m.compression = unpack.Decompress(m.input, compression), string(compression)
	}
	m.typeByName = typeOf(inner)
	return m, unpack.IsZip(inner)
}

// findMembers returns the tables in a file. The wanted type may be empty.
func findMembers(ctx context.Context, file member, wanted Type) ([]member, error) {
	file, isZip := file.decompressed()
	if !isZip {
		return []member{file}, nil
	}
	entries, err := unpack.Zip(ctx, file.input)
	if err != nil {
		return nil, err
	}
	var members []member
	for _, entry := range entries {
		if isHidden(entry.Name) {
			continue
		}
		m, isZip := member{name: file.name + "/" + entry.Name, input: entry.Input, compression: "zip"}.decompressed()
		if isZip {
			return nil, fmt.Errorf("it holds another archive, %q, which is not unpacked", entry.Name)
		}
		members = append(members, m)
	}
	return chooseMembers(members, wanted)
}

// isHidden reports whether a name is one of those that an operating system adds to an archive.
func isHidden(name string) bool {
	return strings.HasPrefix(name, "__MACOSX/") || strings.HasPrefix(path.Base(name), ".")
}

// chooseMembers leaves out what accompanies the data in an archive, such as a README or a picture.
func chooseMembers(members []member, wanted Type) ([]member, error) {
	isData := func(m member) bool { return m.typeByName != "" && !isNotes(m.name) }
	for _, isChosen := range []func(member) bool{
		func(m member) bool { return isData(m) && m.typeByName == wanted },
		isData,
		func(m member) bool { return wanted != "" && !isNotes(m.name) },
	} {
		chosen := slices.DeleteFunc(slices.Clone(members), func(m member) bool { return !isChosen(m) })
		if len(chosen) > 0 {
			return chosen, nil
		}
	}
	if len(members) == 0 {
		return nil, errors.New("the archive holds no file")
	}
	return nil, fmt.Errorf("no file in the archive has an extension that tells its format; set format.type to one of %s", typeNames())
}

// isNotes reports whether a name is that of a README or a license.
func isNotes(name string) bool {
	stem, _, _ := strings.Cut(strings.ToLower(path.Base(name)), ".")
	return stem == "readme" || stem == "license"
}
