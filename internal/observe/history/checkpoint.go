package history

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/poolbudget/poolbudget/internal/workload"
)

const (
	// Key is where a ConfigMap's binaryData holds a checkpoint.
	Key = "history.json.gz"
	// MaxBytes is the most that a checkpoint takes, and maxText the most that it unpacks to.
	MaxBytes, maxText = 512 << 10, 8 << 20

	version = 1
)

// ErrNewer is the error for a checkpoint that a later release wrote.
var ErrNewer = errors.New("a newer release of poolbudget wrote it")

type checkpoint struct {
	Version    int       `json:"version"`
	Updated    time.Time `json:"updated"`
	Overflowed time.Time `json:"overflowed,omitzero"`
	Workloads  []record  `json:"workloads"`
}

type record struct {
	workload.Ref
	Periods []Use `json:"periods"`
}

// Encode returns the checkpoint. To keep within MaxBytes, it leaves out the workloads that were seen most briefly.
func (h *History) Encode() ([]byte, error) {
	stored := checkpoint{Version: version, Updated: h.Updated, Overflowed: h.Overflowed}
	for _, ref := range h.briefestFirst() {
		stored.Workloads = append(stored.Workloads, record{ref, h.workloads[ref]})
	}
	for {
		text, err := json.Marshal(stored)
		if err != nil {
			return nil, err
		}
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		_, err = packer.Write(text)
		if err := errors.Join(err, packer.Close()); err != nil || packed.Len() <= MaxBytes && len(text) <= maxText {
			return packed.Bytes(), err
		}
		stored.Overflowed, stored.Workloads = h.Updated, stored.Workloads[len(stored.Workloads)/4+1:]
	}
}

// Decode reads a checkpoint.
func Decode(packed []byte) (*History, error) {
	unpacker, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", Key, err)
	}
	text, err := io.ReadAll(io.LimitReader(unpacker, maxText))
	var stored checkpoint
	if err == nil {
		err = json.Unmarshal(text, &stored) // It reads the version even if other fields have changed their types.
	}
	switch {
	case stored.Version > version:
		return nil, fmt.Errorf("%s has format %d, not %d: %w", Key, stored.Version, version, ErrNewer)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged: %w", Key, err)
	case stored.Version < version || len(stored.Workloads) > MaxWorkloads:
		return nil, fmt.Errorf("%s is damaged: it has format %d and %d workloads", Key, stored.Version, len(stored.Workloads))
	}
	h := &History{Updated: stored.Updated, Overflowed: stored.Overflowed, workloads: map[workload.Ref][]Use{}}
	for _, r := range stored.Workloads {
		h.workloads[r.Ref] = r.Periods
	}
	return h, nil
}
