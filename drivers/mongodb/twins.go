package mongodb

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"go.mongodb.org/mongo-driver/v2/bson"
)

// twinsPerLookup is how many possible twins one query looks for.
const twinsPerLookup = 1000

// refuseTwins fails if a collection has a string _id and another _id that is loaded as the same text, such as "5" and 5.
// They would have one primary key, so one of the two documents would be lost.
//
// Most collections have ids of one type, and cost one or two lookups in the index.
func (s *session) refuseTwins(ctx context.Context, c command) error {
	ids := c.then(doc("$project", doc("_id", 1)))
	isString := doc("_id", ofTypes([]bson.Type{bson.TypeString}))
	isOther := doc("_id", ofTypes(append([]bson.Type{bson.TypeObjectID, bson.TypeBinary}, numberKey.holds...)))
	for _, filter := range []bson.D{isString, isOther} {
		if sample, err := s.first(ctx, ids, filter); err != nil || sample == nil {
			return err
		}
	}

	var possible bson.A
	lookUp := func() error {
		twin, err := s.first(ctx, ids, doc("_id", doc("$in", possible)))
		possible = possible[:0]
		if err != nil || twin == nil {
			return err
		}
		return fmt.Errorf(`two documents would have one primary key, because the _id of one is a string that spells the other's, which is of type %s; `+
			`remove one, or load both with a query that adds the field {"id_type": {"$type": "$_id"}}, and set primary_key = ["_id", "id_type"]`, twin.Lookup("_id").Type)
	}
	err := s.each(ctx, ids.then(doc("$match", isString)), 0, func(document bson.Raw) error {
		possible = append(possible, valuesSpelled(document.Lookup("_id").StringValue())...)
		if len(possible) < twinsPerLookup {
			return nil
		}
		return lookUp()
	})
	if err != nil || len(possible) == 0 {
		return err
	}
	return lookUp()
}

// valuesSpelled returns the values of other types than string that are loaded as the text.
func valuesSpelled(text string) (values bson.A) {
	if id, err := bson.ObjectIDFromHex(text); err == nil && id.Hex() == text {
		values = append(values, id)
	}
	if id, err := uuid.Parse(text); err == nil && id.String() == text {
		values = append(values, bson.Binary{Subtype: bson.TypeBinaryUUID, Data: id[:]})
	}
	// The server finds a number whatever its type is.
	if number, err := bson.ParseDecimal128(text); err == nil && number.String() == text {
		values = append(values, number)
	}
	return values
}
