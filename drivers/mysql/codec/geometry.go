package codec

import (
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/pgcopy"
)

// The server stores a spatial value as four bytes of SRID and then WKB, which begins with a byte order and four bytes of type.
// PostGIS takes bytes for EWKB, which has the SRID after the type, and a flag in the type that says so. With the SRID 0 it is plain WKB.
// Both have the longitude before the latitude, in whichever order the server prints them.
const sridSize, geometryHeaderSize, littleEndian, hasSRID = 4, 9, 1, 0x20000000

// AppendGeometry appends a stored value as EWKB.
func AppendGeometry(b *pgcopy.Buffer, v []byte) {
	if len(v) < geometryHeaderSize || v[sridSize] != littleEndian {
		b.Bad("is not a geometry", `\x`+hex.EncodeToString(v))
		return
	}
	little := binary.LittleEndian
	srid, kind := little.Uint32(v), little.Uint32(v[sridSize+1:])
	if srid == 0 {
		b.Raw(v[sridSize:])
		return
	}
	b.Raw(v)
	header := b.Data[len(b.Data)-len(v):]
	header[0] = littleEndian
	little.PutUint32(header[1:], kind|hasSRID)
	little.PutUint32(header[5:], srid)
}

// StoredGeometry is the inverse of AppendGeometry. MariaDB compares the stored bytes when it pages by such a column.
func StoredGeometry(ewkb drivers.Value) drivers.Value {
	v, err := hex.DecodeString(strings.TrimPrefix(ewkb.Text, `\x`))
	if err != nil || len(v) < geometryHeaderSize {
		return ewkb
	}
	little := binary.LittleEndian
	kind, srid, coordinates := little.Uint32(v[1:]), uint32(0), v[5:]
	if kind&hasSRID != 0 {
		srid, coordinates = little.Uint32(v[5:]), v[geometryHeaderSize:]
	}
	header := append(little.AppendUint32(nil, srid), littleEndian)
	header = little.AppendUint32(header, kind&^hasSRID)
	return drivers.Value{Type: pgcopy.Bytea, Text: `\x` + hex.EncodeToString(append(header, coordinates...))}
}
