// Package docs keeps the manual true. Its test files hold the code that the README and docs/ show, and
// check that every Go block there is taken from compiled code, that every link leads somewhere and that
// every test they cite exists.
package docs
