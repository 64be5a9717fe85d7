// Package util stands for code that a check cannot see into.
package util

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

func Save(context.Context, client.Object) error { return nil }
func IsDeleted(client.Object) bool              { return false }
func Release(client.Object, string)             {}
func Remote() client.Client                     { return nil }

func StateOf(client.Object) (string, error) { return "", nil }

func Refresh(context.Context, client.Object) error { return nil }
func IsOurs(client.Object) bool                    { return false }
