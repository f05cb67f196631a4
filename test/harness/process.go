package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// Process is a server that dies with the test binary, and logs to a file.
type Process struct {
	*os.Process
	logFile string
	exited  chan struct{}
}

// Command makes a command that is killed when the test binary ends, however it ends.
func Command(program string, args ...string) *exec.Cmd {
	return exec.Command("setpriv", append([]string{"--pdeathsig=KILL", program}, args...)...)
}

// UnprivilegedCommand is Command for programs that refuse to run as root. Under
// root they run as nobody, who can still reach a checkout in a private home.
func UnprivilegedCommand(program string, args ...string) *exec.Cmd {
	if os.Geteuid() != 0 {
		return Command(program, args...)
	}
	return Command("--reuid=65534", append([]string{
		"--regid=65534", "--clear-groups", "--securebits=+no_setuid_fixup",
		"--inh-caps=+dac_override", "--ambient-caps=+dac_override", program,
	}, args...)...)
}

// Start starts a command, appending its output to logFile.
func Start(command *exec.Cmd, logFile string) (*Process, error) {
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return nil, err
	}
	process := &Process{Process: command.Process, logFile: logFile, exited: make(chan struct{})}
	go func() {
		defer close(process.exited)
		_ = command.Wait() // The log says why.
	}()
	return process, nil
}

// WaitUntil polls check, and gives up at once if the process exits.
func (p *Process) WaitUntil(check func() error) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-p.exited:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := Poll(ctx, Timeout, check); err != nil {
		return fmt.Errorf("%w\n%s", err, Tail(p.Log(), 20))
	}
	return nil
}

// Stop sends a signal and waits for the process to end. It may have ended already.
func (p *Process) Stop(signal syscall.Signal) {
	_ = p.Signal(signal)
	_ = p.Signal(syscall.SIGCONT) // A test may have frozen it.
	<-p.exited
}

// Log is all that the process has printed.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logFile)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// Tail is the last lines of a text.
func Tail(text string, lines int) string {
	all := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
