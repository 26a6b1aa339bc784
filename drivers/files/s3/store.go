package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/rowmill/rowmill/drivers"
	"github.com/rowmill/rowmill/drivers/files"
)

type store struct {
	*bucket
	downloads files.Downloads
}

// probe finds out whether the bucket can be listed.
func (s *store) probe(ctx context.Context) error {
	_, err := s.client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &s.name, Prefix: &s.prefix, MaxKeys: aws.Int32(1)})
	return s.explain(err)
}

func (s *store) List(ctx context.Context, pattern files.Pattern, _ *drivers.File, visit func(drivers.File) error) error {
	prefix, descends := pattern.Prefix()
	// XML cannot carry every character that a key may have.
	input := &s3.ListObjectsV2Input{Bucket: &s.name, Prefix: aws.String(s.prefix + prefix), EncodingType: types.EncodingTypeUrl}
	if !descends {
		input.Delimiter = aws.String("/")
	}
	for pages := s3.NewListObjectsV2Paginator(s.client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return s.explain(err)
		}
		drivers.Pulse(ctx)
		for _, object := range page.Contents {
			key := aws.ToString(object.Key)
			if page.EncodingType == types.EncodingTypeUrl {
				if key, err = url.QueryUnescape(key); err != nil {
					return fmt.Errorf("the bucket lists a key that is not encoded as it says: %w", err)
				}
			}
			// A key that ends with a slash stands for a folder.
			name, below := strings.CutPrefix(key, s.prefix)
			if !below || strings.HasSuffix(key, "/") || !pattern.Match(name) {
				continue
			}
			if err := visit(files.Describe(name, aws.ToInt64(object.Size), aws.ToTime(object.LastModified), aws.ToString(object.ETag))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *store) Open(ctx context.Context, listed drivers.File) (files.Content, error) {
	return s.downloads.Open(ctx, listed, func(w io.Writer) error {
		object, err := s.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &s.name, Key: aws.String(s.prefix + listed.Name), IfMatch: &listed.Version})
		if reply, ok := errors.AsType[*awshttp.ResponseError](err); ok {
			if status := reply.HTTPStatusCode(); status == http.StatusPreconditionFailed || status == http.StatusNotFound {
				return files.ErrChanged
			}
		}
		if err != nil {
			return s.explain(err)
		}
		defer object.Body.Close()
		_, err = io.Copy(w, object.Body)
		return err
	})
}

// explain shortens a refusal to what the service said, and marks one that may pass.
func (s *store) explain(err error) error {
	reply, answered := errors.AsType[*awshttp.ResponseError](err)
	refusal, refused := errors.AsType[smithy.APIError](err)
	if !answered || !refused {
		return err
	}
	err = fmt.Errorf("bucket %s: %s: %s", s.name, refusal.ErrorCode(), cmp.Or(refusal.ErrorMessage(), reply.Response.Status))
	region := reply.Response.Header.Get("X-Amz-Bucket-Region")
	switch status := reply.HTTPStatusCode(); {
	case region != "" && region != s.client.Options().Region:
		return fmt.Errorf("%w; set region=%s in url", err, region)
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return drivers.Retryable(err)
	default:
		return err
	}
}

func (s *store) Close() error { return s.downloads.Close() }
