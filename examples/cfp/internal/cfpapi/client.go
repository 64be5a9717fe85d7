package cfpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Client calls the API. A reply other than success is an *Error.
type Client struct {
	Speakers  Collection[Speaker]
	Proposals Collection[Proposal]
}

// NewClient returns a client of the API at base.
func NewClient(base string) (*Client, error) {
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || !slices.Contains([]string{"http", "https"}, u.Scheme) {
		return nil, errors.New("the CFP API's address must look like http://host:port")
	}
	c := &http.Client{
		Timeout: 10 * time.Second,
		// Following a redirect can turn a PUT or a DELETE into a GET, whose success would be taken for theirs.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Client{
		Speakers:  Collection[Speaker]{c, u.JoinPath("speakers")},
		Proposals: Collection[Proposal]{c, u.JoinPath("proposals")},
	}, nil
}

// Collection reads and writes the records of one kind, with one request a call.
type Collection[R Record] struct {
	http *http.Client
	url  *url.URL
}

// List returns every record, by ID.
func (c Collection[R]) List(ctx context.Context) (records map[string]R, err error) {
	err = c.do(ctx, http.MethodGet, "", nil, &records)
	return records, err
}

// Get returns a record.
func (c Collection[R]) Get(ctx context.Context, id string) (record R, err error) {
	err = c.do(ctx, http.MethodGet, id, nil, &record)
	return record, err
}

// Put creates or replaces a record.
func (c Collection[R]) Put(ctx context.Context, id string, record R) error {
	body, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return c.do(ctx, http.MethodPut, id, body, nil)
}

// Delete removes a record.
func (c Collection[R]) Delete(ctx context.Context, id string) error {
	return c.do(ctx, http.MethodDelete, id, nil, nil)
}

// IsNotFound reports whether err is the reply 404.
func IsNotFound(err error) bool {
	var reply *Error
	return errors.As(err, &reply) && reply.Code == http.StatusNotFound
}

func (c Collection[R]) do(ctx context.Context, method, id string, body []byte, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.url.JoinPath(id).String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		message, _ := io.ReadAll(io.LimitReader(response.Body, 1024)) // The code is enough without it.
		return &Error{response.StatusCode, strings.TrimSpace(string(message)), retryAfter(response.Header.Get("Retry-After"))}
	}
	if into == nil {
		return nil
	}
	if err := json.NewDecoder(response.Body).Decode(into); err != nil {
		return fmt.Errorf("reading the CFP API's reply: %w", err)
	}
	return nil
}

// retryAfter reads both forms of the header: seconds, and a date.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}
