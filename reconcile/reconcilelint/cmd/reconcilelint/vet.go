package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/reconcilekit/reconcilekit/reconcile/reconcilelint/internal/markers"
)

// answerVet answers the two requests of "go vet" that the stock driver would get wrong or be slow at.
func answerVet(args []string) (done bool, err error) {
	switch {
	case len(args) == 1 && args[0] == "-V=full":
		return true, printVersion()
	case len(args) > 0 && strings.HasSuffix(args[len(args)-1], ".cfg"):
		return skipDependency(args[len(args)-1])
	}
	return false, nil
}

// printVersion makes the project's RBAC rules part of the tool's identity. go vet keeps a package's findings
// until the tool, the package or its imports change, and a marker or a role that settles one can be anywhere.
func printVersion() error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	rules, _, err := markers.ProjectRules(dir, "")
	if err != nil {
		return fmt.Errorf("looking for RBAC markers: %w", err)
	}
	_, err = fmt.Printf("reconcilelint version devel buildID=%x\n", sha256.Sum256(fmt.Appendf(program, "%#v", rules)))
	return err
}

// skipDependency spares the type-checking of a package from which go vet wants only facts. No check has any.
func skipDependency(configFile string) (skipped bool, err error) {
	data, err := os.ReadFile(configFile)
	if err != nil {
		return false, err
	}
	var config unitchecker.Config
	if err := json.Unmarshal(data, &config); err != nil {
		return false, fmt.Errorf("reading %s: %w", configFile, err)
	}
	if !config.VetxOnly {
		return false, nil
	}
	return true, os.WriteFile(config.VetxOutput, nil, 0o600)
}
