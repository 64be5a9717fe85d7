// Package judge holds only tests. They hold the library against the programs that read its results in a
// cluster: kstatus, which Flux and Helm use, and kubectl wait. It is a module of its own so that kstatus
// stays out of the library's go.mod.
package judge
