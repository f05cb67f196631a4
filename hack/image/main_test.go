package main

import (
	"archive/tar"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func TestPushServesEachArchitectureItsOwnProgram(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/poolbudget:v1")
	check(t, err)

	check(t, run([]string{"-name", tag.String(), "-entrypoint", "/manager", "-push",
		"amd64=" + folderWith(t, "for amd64"), "arm64=" + folderWith(t, "for arm64")}))

	for _, architecture := range []string{"amd64", "arm64"} {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		check(t, err)
		check(t, validate.Image(image))
		files := tar.NewReader(mutate.Extract(image))
		header, err := files.Next()
		check(t, err)
		content, err := io.ReadAll(files)
		check(t, err)
		if header.Name != "manager" || header.Mode != 0o755 || string(content) != "for "+architecture {
			t.Errorf("%s: got %s, mode %o, holding %q", architecture, header.Name, header.Mode, content)
		}
	}
}

func TestTheSameFilesGiveTheSameDigest(t *testing.T) {
	older, newer := folderWith(t, "program"), folderWith(t, "program")
	check(t, os.Chtimes(filepath.Join(older, "manager"), time.Time{}, time.Unix(1e9, 0)))
	digests := map[v1.Hash]bool{}
	for _, folder := range []string{older, newer} {
		image, err := build("amd64", []string{"/manager"}, []string{folder})
		check(t, err)
		digest, err := image.Digest()
		check(t, err)
		digests[digest] = true
	}
	if len(digests) != 1 {
		t.Errorf("got the digests %v", digests)
	}
}

func folderWith(t *testing.T, program string) string {
	t.Helper()
	folder := t.TempDir()
	check(t, os.WriteFile(filepath.Join(folder, "manager"), []byte(program), 0o700))
	return folder
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
