// Command kubectl-poolbudget is the kubectl plugin.
package main

import (
	"context"
	"os"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the same kubeconfigs as kubectl

	"github.com/poolbudget/poolbudget/internal/cli"
)

func main() {
	limitMemory()
	os.Exit(cli.Run(context.Background(), os.Args[1:], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
