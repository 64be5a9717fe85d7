// Package faults holds only tests. They run a whole controller, built through the public API, on a real
// API server, and break what it stands on: the server, its lease or its own process.
//
// The tests run one at a time, because they count the goroutines and the heap of the whole process.
package faults
