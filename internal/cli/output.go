package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/poolbudget/poolbudget/internal/cli/terminal"
)

func (a *app) warn(warnings ...string) { a.complain("warning:", terminal.Caution, warnings...) }

// complain wraps only for a terminal, so that a log has one line for each message.
func (a *app) complain(label string, tone terminal.Tone, messages ...string) {
	const most = 30
	if len(messages) > most {
		messages = append(messages[:most:most], fmt.Sprintf("and %d more", len(messages)-most))
	}
	for _, message := range messages {
		page := terminal.NewPage(a.ErrOut)
		switch {
		case message == "":
		case terminal.IsInteractive(a.ErrOut):
			page.Field(tone, label, strings.TrimSpace(message))
		default:
			page.Code(label + " " + strings.TrimSpace(message))
		}
		_, _ = fmt.Fprint(a.ErrOut, page)
	}
}

// format is the value of -o.
type format string

const (
	formatText     format = ""
	formatJSON     format = "json"
	formatYAML     format = "yaml"
	formatMarkdown format = "markdown"
)

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "format" }

func (f *format) Set(value string) error {
	switch *f = format(strings.ToLower(value)); *f {
	case formatText, formatJSON, formatYAML, formatMarkdown:
		return nil
	}
	return errors.New("use json, yaml or markdown")
}

func (f *format) addTo(command *cobra.Command) {
	command.Flags().VarP(f, "output", "o", "Print json, yaml or markdown")
	formats := []string{string(formatJSON), string(formatYAML), string(formatMarkdown)}
	cobra.CheckErr(command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)))
}

// print writes the data, or the report that write makes of it.
func (a *app) print(as format, data any, write func(*terminal.Page)) error {
	page := terminal.NewPage(a.Out)
	switch as {
	case formatJSON:
		encoder := json.NewEncoder(a.Out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(data)
	case formatYAML:
		encoded, err := yaml.Marshal(data)
		if err == nil {
			_, err = a.Out.Write(encoded)
		}
		return err
	case formatMarkdown:
		page = terminal.NewMarkdown()
	case formatText:
	}
	write(page)
	_, err := fmt.Fprint(a.Out, page)
	return err
}
