package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/poolbudget/poolbudget/internal/cli/inventory"
	"github.com/poolbudget/poolbudget/internal/cli/manifest"
)

// files are the flags of a command that reads manifests.
type files struct {
	manifest.Options
	nodes int
}

func (f *files) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringSliceVarP(&f.Paths, "filename", "f", nil, "A file or a directory of manifests, or - for standard input; may be repeated")
	flags.BoolVarP(&f.Recursive, "recursive", "R", false, "Also read the directories within directories")
	flags.IntVar(&f.nodes, "nodes", 0, "The number of nodes that each DaemonSet runs on")
	cobra.CheckErr(command.MarkFlagFilename("filename", "yaml", "yml", "json"))
}

// applyTo lays the files over the inventory. Objects that name no namespace get this one, or else "default".
func (f *files) applyTo(a *app, state *inventory.Inventory, namespace string) error {
	if f.nodes < 0 {
		return errors.New("--nodes cannot be negative")
	}
	f.Namespace, f.Stdin = cmp.Or(namespace, "default"), a.In
	set, err := manifest.Read(f.Options)
	if err != nil {
		return err
	}
	a.warn(set.Warnings...)
	if err := state.Apply(set.Objects); err != nil {
		return err
	}
	if f.nodes > 0 {
		state.AssumeNodes(f.nodes)
	}
	return nil
}

// noArguments catches a shell pattern that matched several files, of which -f took only the first.
func noArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q: put -f before each file, or name their directory", args[0])
	}
	return nil
}
