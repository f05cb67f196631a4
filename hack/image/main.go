// Command image packs folders as a container image, with no Docker.
//
//	image -name poolbudget:dev -entrypoint /manager -output image.tar amd64=FOLDER...
//	image -name registry.example/poolbudget:v1 -entrypoint /manager -push amd64=FOLDER arm64=FOLDER
//
// Each folder is one layer of the image for its architecture.
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	flags := flag.NewFlagSet("image", flag.ExitOnError)
	reference := flags.String("name", "", "the image's name and tag")
	entrypoint := flags.String("entrypoint", "", "the command that the image runs")
	output := flags.String("output", "", "write an archive of one architecture to this file")
	push := flags.Bool("push", false, "push every architecture, with the credentials of Docker's config file")
	_ = flags.Parse(args) // It exits on an error.
	tag, err := name.NewTag(*reference)
	if err != nil {
		return err
	}
	folders := map[string][]string{}
	for _, arg := range flags.Args() {
		architecture, folder, found := strings.Cut(arg, "=")
		if !found {
			return fmt.Errorf("%q is not ARCHITECTURE=FOLDER", arg)
		}
		folders[architecture] = append(folders[architecture], folder)
	}
	var images []mutate.IndexAddendum
	for _, architecture := range slices.Sorted(maps.Keys(folders)) {
		image, err := build(architecture, strings.Fields(*entrypoint), folders[architecture])
		if err != nil {
			return err
		}
		images = append(images, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}})
	}
	switch {
	case *push && len(images) > 0:
		return pushIndex(tag, images)
	case *output != "" && len(images) == 1:
		return writeArchive(*output, tag, images[0].Add.(v1.Image))
	default:
		return errors.New("give -output and one architecture, or -push and at least one")
	}
}

// writeArchive renames the file into place, so that an interrupted build leaves no half of one.
func writeArchive(path string, tag name.Tag, image v1.Image) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := tarball.WriteToFile(path+".part", tag, image); err != nil {
		return err
	}
	return os.Rename(path+".part", path)
}

func pushIndex(tag name.Tag, images []mutate.IndexAddendum) error {
	// The same family as the manifests of empty.Image, since some registries refuse a mix.
	index := mutate.AppendManifests(mutate.IndexMediaType(empty.Index, types.DockerManifestList), images...)
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Printf("%s@%s\n", tag, digest)
	return nil
}
