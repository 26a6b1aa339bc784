package everysource

import (
	"context"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowmill/rowmill/internal/testserver"
	"github.com/rowmill/rowmill/internal/testwarehouse"
)

// mixBinaryIDsWithStrings adds a string _id to a collection of binary ones, of which one is not UTF-8. The strategies
// that keep their rows must refuse it, until a full refresh has loaded each document once.
func mixBinaryIDsWithStrings(t *testing.T, binary string) {
	url := "mongodb://" + testserver.MongoDB(t) + "/shop"
	client, err := mongo.Connect(options.Client().ApplyURI(url))
	must(t, err)
	t.Cleanup(func() { must(t, client.Disconnect(context.Background())) })
	insert := func(id any, version int) {
		_, err := client.Database("shop").Collection("events").InsertOne(t.Context(), bson.M{"_id": id, "version": version})
		must(t, err)
	}
	datasets := keys{}
	for name, definition := range map[string]keys{
		"replaced": {"strategy": "replace"},
		"upserted": {"strategy": "upsert"},
		"versions": {"strategy": "history"},
		"added":    {"strategy": "add-new-by-key", "key": "version"},
	} {
		datasets[name] = merge(definition, keys{"source": "origin", "table": "events", "into": "public." + name})
	}
	warehouse, config := testwarehouse.New(t), keys{"source": keys{"origin": keys{"url": url}}, "dataset": datasets}
	rowmill, attempt := configure(t, binary, warehouse, config), configureFallible(t, binary, warehouse, config)
	hasIDs := func(name string, want ...string) {
		t.Helper()
		if got := warehouse.Rows("select _id::text from " + name + " order by version"); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", name, got, want)
		}
	}

	insert([]byte("ab"), 1)
	insert([]byte{0xff}, 2)
	rowmill("refresh", "--all", "--retries=0")
	insert("ab", 3)
	for _, name := range []string{"upserted", "versions", "added"} {
		if output, err := attempt("refresh", name, "--retries=0"); err == nil || !strings.Contains(output, "rowmill refresh --full "+name) {
			t.Errorf("%s was not refused with a remedy: %v\n%s", name, err, output)
		}
		hasIDs(name, `\x6162`, `\xff`)
		rowmill("refresh", "--full", name, "--retries=0")
	}
	rowmill("refresh", "--all", "--retries=0")
	for name := range datasets {
		hasIDs(name, `\x6162`, `\xff`, "ab")
	}

	insert(5, 4)
	insert("5", 5)
	for name := range datasets {
		if output, err := attempt("refresh", name, "--retries=0"); err == nil || !strings.Contains(output, "would have one primary key") {
			t.Errorf("%s took two ids that are the same as text: %v\n%s", name, err, output)
		}
	}
}
