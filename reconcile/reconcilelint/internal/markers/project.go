package markers

import (
	"bytes"
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/modfile"
)

// ProjectRules returns what markers and roles in YAML grant, in and below the module that holds the package
// pkgPath, whose files are in dir; an empty pkgPath stands for any. used is false if no marker is
// in use by code that can share a program with the package, as in a repository of several operators.
func ProjectRules(dir, pkgPath string) (rules []Rule, used bool, err error) {
	root := moduleRoot(dir, pkgPath)
	root += string(filepath.Separator) // or WalkDir would not follow a root that is a link
	var nested string                  // the module below root that the walk is in
	var roles manifests
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // the go command cannot build what cannot be listed
		}
		if !strings.HasPrefix(path, nested) {
			nested = ""
		}
		name := entry.Name()
		if entry.IsDir() && path != root {
			if !mayHoldSource(name) {
				return filepath.SkipDir
			}
			if _, err := os.Stat(filepath.Join(path, "go.mod")); err == nil && nested == "" {
				nested = path + string(filepath.Separator)
			}
		}
		if !entry.IsDir() && isManifest(name) {
			// Unlike source, a manifest that cannot be read, such as a dangling link, keeps nothing from building.
			text, _ := os.ReadFile(path)
			roles.read(string(text))
		}
		if entry.IsDir() || !isSource(name) {
			return nil
		}
		src, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		found := fileRules(src)
		rules = append(rules, found...)
		used = used || InUse(found) && nested == "" && canImport(dir, path)
		return nil
	})
	return append(rules, roles.granted()...), used, err
}

// moduleRoot returns dir itself for a package that belongs to no module.
func moduleRoot(dir, pkgPath string) string {
	for root := dir; ; root = filepath.Dir(root) {
		if data, err := os.ReadFile(filepath.Join(root, "go.mod")); err == nil {
			// The go command makes up a path for a package that is named by its files.
			if pkgPath == "" || pkgPath == "command-line-arguments" || strings.HasPrefix(pkgPath+"/", modfile.ModulePath(data)+"/") {
				return root
			}
			return dir
		}
		if root == filepath.Dir(root) {
			return dir
		}
	}
}

// canImport applies Go's rule for internal packages.
func canImport(dir, file string) bool {
	file = filepath.ToSlash(file)
	i := strings.LastIndex(file, "/internal/")
	return i < 0 || strings.HasPrefix(filepath.ToSlash(dir)+"/", file[:i+1])
}

// mayHoldSource is false for the folders that the go command skips, and for a module cache's.
func mayHoldSource(dir string) bool {
	return dir != "vendor" && dir != "testdata" && dir != "node_modules" && dir[0] != '.' && dir[0] != '_' && !strings.Contains(dir, "@")
}

func isSource(name string) bool {
	return strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") && name[0] != '.' && name[0] != '_'
}

func fileRules(src []byte) (rules []Rule) {
	if !bytes.Contains(src, []byte("+kubebuilder:rbac")) {
		return nil
	}
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(src)), src, nil, scanner.ScanComments)
	for {
		switch _, tok, text := s.Scan(); tok {
		case token.EOF:
			return rules
		case token.COMMENT:
			if rule, ok := ParseRule(text); ok {
				rules = append(rules, rule)
			}
		}
	}
}
