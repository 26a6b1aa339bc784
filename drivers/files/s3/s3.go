// Package s3 reads the objects of a bucket in Amazon S3, or in a service that speaks its protocol.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/dsn"
	"github.com/rowmill/rowmill/drivers/files"
)

// Driver reads a prefix such as s3://bucket/exports.
var Driver = drivers.Driver{Name: "s3", Schemes: []string{"s3"}, Open: open}

// defaultRegion is the one that services without regions expect.
const defaultRegion = "us-east-1"

// bucket is a source's URL, taken apart.
type bucket struct {
	settings drivers.Settings
	name     string
	// prefix is empty, or ends with a slash.
	prefix                    string
	region, endpoint, profile string
	// credentials is nil if they are to be found as the AWS tools find them.
	credentials aws.CredentialsProvider

	mu     sync.Mutex
	client *s3.Client
}

func open(settings drivers.Settings) (drivers.Source, error) {
	if err := settings.RefuseUnused(); err != nil {
		return nil, err
	}
	b := &bucket{settings: settings}
	if err := b.parse(); err != nil {
		return nil, &drivers.SettingError{Key: "url", Err: err}
	}
	return files.NewSource(b.connect), nil
}

func (b *bucket) parse() error {
	address, err := dsn.Parse(b.settings.URL)
	if err != nil || address.Hosts == "" {
		return errors.New("must be a URL such as s3://bucket/prefix")
	}
	if strings.Contains(address.Hosts, ":") {
		return errors.New("must name a bucket, and not a server, as in s3://bucket/prefix?endpoint=https://minio.example.com:9000")
	}
	b.name = address.Hosts
	if prefix := strings.Trim(dsn.Unescape(address.Path), "/"); prefix != "" {
		b.prefix = prefix + "/"
	}
	anonymous := false
	for _, p := range address.Parameters() {
		switch p.Name {
		case "region":
			b.region = p.Value
		case "profile":
			b.profile = p.Value
		case "endpoint":
			b.endpoint = p.Value
			if parsed, err := url.Parse(p.Value); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
				return errors.New("endpoint must be a URL such as https://minio.example.com:9000")
			}
		case "anonymous":
			if anonymous, err = strconv.ParseBool(p.Value); err != nil {
				return errors.New("anonymous must be true or false")
			}
		default:
			return fmt.Errorf("has the unknown parameter %q; an S3 source takes region, endpoint, profile and anonymous", p.Name)
		}
	}
	secret, _ := address.User.Password()
	return b.chooseCredentials(address.User.Username(), cmp.Or(b.settings.Password, secret), anonymous)
}

func (b *bucket) chooseCredentials(keyID, secret string, anonymous bool) error {
	switch {
	case (keyID == "") != (secret == ""):
		return errors.New("needs both an access key's id and its secret, as in s3://KEY_ID@bucket with the secret in password")
	case anonymous && keyID != "":
		return errors.New("has both an access key and anonymous=true; keep one")
	case anonymous:
		b.credentials = aws.AnonymousCredentials{}
	case keyID != "":
		b.credentials = credentials.NewStaticCredentialsProvider(keyID, secret, "")
	}
	return nil
}

func (b *bucket) connect(ctx context.Context) (files.Store, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.client == nil {
		settings, err := config.LoadDefaultConfig(ctx, config.WithRegion(b.region), config.WithDefaultRegion(defaultRegion),
			config.WithSharedConfigProfile(b.profile), config.WithCredentialsProvider(b.credentials), config.WithLogger(logging.Nop{}))
		if err != nil {
			return nil, err
		}
		b.client = s3.NewFromConfig(settings, b.configure)
	}
	s := &store{bucket: b}
	return s, s.probe(ctx)
}

func (b *bucket) configure(options *s3.Options) {
	// Many other services know neither the newer checksums nor buckets as host names.
	options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	if b.endpoint != "" {
		options.BaseEndpoint = &b.endpoint
	}
	options.UsePathStyle = options.BaseEndpoint != nil
	if client, ok := options.HTTPClient.(*awshttp.BuildableClient); ok && b.settings.Dial != nil {
		options.HTTPClient = client.WithTransportOptions(func(transport *http.Transport) {
			transport.Proxy, transport.DialContext = nil, b.settings.Dial
		})
	}
}
