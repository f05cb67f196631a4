// Package manifest reads Kubernetes manifests as kubectl and the API server
// would, with no cluster. It links the API server's validation, so only the
// plugin may import it.
package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Limits of the input.
const (
	// MaxInputBytes is the most that all files may add up to.
	MaxInputBytes = 128 << 20
	// MaxDocumentBytes is the largest document, a whole List included.
	MaxDocumentBytes = 32 << 20
	// MaxDocuments is the most documents in all files.
	MaxDocuments = 500_000

	maxReportedErrors = 10
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Options says what to read.
type Options struct {
	// Paths are files, directories or Stdin.
	Paths []string
	// Recursive also reads the directories within directories.
	Recursive bool
	// Namespace is given to the objects that name none.
	Namespace string
	// Lenient makes a workload's unknown field a warning and not an error.
	Lenient bool
	// Unserved makes a kind or a version that no cluster serves a warning and not an error. Such an object is unstructured.
	Unserved bool
	// NameOnly picks the unstructured objects of which only the kind and the name are kept. It may be nil, and is called concurrently.
	NameOnly func(*unstructured.Unstructured) bool
	Stdin    io.Reader
}

// Object is one object and where it was read. Namespaces, pods, budgets and claims are typed, as are
// built-in workloads and autoscalers (always autoscaling/v2) once they are made Whole. The rest are unstructured.
type Object struct {
	client.Object
	Source Source

	encoded []byte
}

// String names the object as messages do.
func (o Object) String() string {
	name := o.GetName()
	if name != "" && o.GetNamespace() != "" {
		name = o.GetNamespace() + "/" + name
	}
	return strings.TrimSpace(o.GetObjectKind().GroupVersionKind().Kind + " " + name)
}

// Source is a document's place in the input.
type Source struct {
	File           string
	Document, Line int
}

func (s Source) String() string {
	return fmt.Sprintf("%s: document %d (from line %d)", s.File, s.Document, s.Line)
}

// Set is what was read.
type Set struct {
	Objects  []Object
	Warnings []string
}

// Read returns the objects in the order of the input. Where two have one name
// the later wins, as it does when they are applied.
func Read(options Options) (Set, error) {
	var set Set
	files, err := set.listFiles(options)
	if err != nil {
		return Set{}, err
	}
	var documents []document
	room := MaxInputBytes
	for _, file := range files {
		text, err := readText(file, options.Stdin, room)
		if err != nil {
			return Set{}, err
		}
		room -= len(text)
		if documents, err = appendDocuments(documents, displayName(file), text); err != nil {
			return Set{}, err
		}
	}
	if err := set.decodeAll(documents, options); err != nil {
		return Set{}, err
	}
	set.dropReplaced()
	return set, nil
}

func (s *Set) listFiles(options Options) ([]string, error) {
	var files []string
	for _, root := range options.Paths {
		if info, err := os.Stat(root); root == Stdin || err != nil || !info.IsDir() {
			files = append(files, root)
			continue
		}
		before := len(files)
		// The separator makes the walk follow a root that is a symbolic link.
		start := root + string(filepath.Separator)
		err := filepath.WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || path == start:
				return err
			case entry.IsDir() && strings.HasPrefix(entry.Name(), "."):
				return filepath.SkipDir
			case entry.IsDir() && !options.Recursive:
				s.Warnings = append(s.Warnings, fmt.Sprintf("%s is a directory and was not read: add -R to read it", path))
				return filepath.SkipDir
			case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
				files = append(files, path)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if len(files) == before {
			return nil, fmt.Errorf("%s holds no .yaml, .yml or .json file (-R also reads the directories within it)", root)
		}
	}
	return files, nil
}

func displayName(file string) string {
	if file == Stdin {
		return "standard input"
	}
	return file
}

// readText returns a file as UTF-8, if it takes no more than room bytes.
func readText(file string, reader io.Reader, room int) ([]byte, error) {
	if file != Stdin {
		opened, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer func() { _ = opened.Close() }()
		reader = opened
	}
	raw, err := io.ReadAll(io.LimitReader(reader, int64(room)+1))
	if len(raw) > room {
		return nil, fmt.Errorf("%s takes the input past its limit of %d MiB", displayName(file), MaxInputBytes>>20)
	}
	text, _, encodingErr := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	if err := cmp.Or(err, encodingErr); err != nil {
		return nil, fmt.Errorf("%s: %w", displayName(file), err)
	}
	return text, nil
}

func (s *Set) decodeAll(documents []document, options Options) error {
	results := make([]Set, len(documents))
	failures := make([]error, len(documents))
	workers := runtime.GOMAXPROCS(0)
	// Parsing takes many times a document's size, so the largest take turns.
	parsing := semaphore.NewWeighted(MaxDocumentBytes)
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			failed := 0
			for i := worker; i < len(documents) && failed <= maxReportedErrors; i += workers {
				size := int64(len(documents[i].text))
				_ = parsing.Acquire(context.Background(), size) // only its context could fail it
				if err := results[i].addDocument(documents[i], options); err != nil {
					failures[i] = fmt.Errorf("%s: %w", documents[i].source, err)
					failed++
				}
				documents[i].text = nil
				parsing.Release(size)
			}
		})
	}
	group.Wait()

	failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	if len(failures) > maxReportedErrors {
		failures = append(failures[:maxReportedErrors], errors.New("further documents are broken too"))
	}
	for _, result := range results {
		s.Objects = append(s.Objects, result.Objects...)
		s.Warnings = append(s.Warnings, result.Warnings...)
	}
	return errors.Join(failures...)
}

func (s *Set) dropReplaced() {
	type identity struct{ group, kind, namespace, name string }
	positions := make(map[identity]int, len(s.Objects))
	kept := s.Objects[:0]
	for i, object := range s.Objects {
		if object.GetName() == "" && object.GetGenerateName() != "" {
			object.SetName(fmt.Sprintf("%s%d", object.GetGenerateName(), i+1))
		}
		kind := object.GetObjectKind().GroupVersionKind()
		id := identity{kind.Group, kind.Kind, object.GetNamespace(), object.GetName()}
		if position, seen := positions[id]; seen && id.name != "" {
			s.Warnings = append(s.Warnings, fmt.Sprintf("%s: %s replaces the one in %s", object.Source, object, kept[position].Source))
			kept[position] = object
			continue
		}
		positions[id] = len(kept)
		kept = append(kept, object)
	}
	s.Objects = kept
}
