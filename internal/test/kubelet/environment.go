package kubelet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// environment returns the variables that the Pod declares, with paths as the container would see them.
func (c *container) environment(ctx context.Context) (map[string]string, error) {
	env := map[string]string{}
	for _, from := range c.spec.EnvFrom {
		var data map[string][]byte
		var err error
		if ref := from.ConfigMapRef; ref != nil {
			data, err = c.configMap(ctx, ref.Name, ref.Optional)
		} else if ref := from.SecretRef; ref != nil {
			data, err = c.secret(ctx, ref.Name, ref.Optional)
		}
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			env[from.Prefix+key] = string(value)
		}
	}
	for _, v := range c.spec.Env {
		if v.ValueFrom == nil {
			env[v.Name] = expand(v.Value, env)
			continue
		}
		value, found, err := c.valueFrom(ctx, v.ValueFrom)
		if err != nil {
			return nil, err
		}
		if found {
			env[v.Name] = value
		}
	}
	return env, nil
}

func (c *container) valueFrom(ctx context.Context, from *corev1.EnvVarSource) (value string, found bool, err error) {
	var data map[string][]byte
	var kind, name, key string
	var optional *bool
	switch {
	case from.FieldRef != nil:
		value, err = c.field(from.FieldRef.FieldPath)
		return value, err == nil, err
	case from.ConfigMapKeyRef != nil:
		kind, name, key, optional = "ConfigMap", from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key, from.ConfigMapKeyRef.Optional
		data, err = c.configMap(ctx, name, optional)
	case from.SecretKeyRef != nil:
		kind, name, key, optional = "Secret", from.SecretKeyRef.Name, from.SecretKeyRef.Key, from.SecretKeyRef.Optional
		data, err = c.secret(ctx, name, optional)
	default:
		err = errors.New("the stand-in for the kubelet supports only fieldRef, configMapKeyRef and secretKeyRef")
	}
	content, found := data[key]
	if err == nil && !found && !ptr.Deref(optional, false) {
		err = fmt.Errorf("couldn't find key %s in %s %s/%s", key, kind, c.pod.Namespace, name)
	}
	return string(content), found, err
}

// field reads the downward API.
func (c *container) field(path string) (string, error) {
	switch field, key, keyed := strings.Cut(strings.TrimSuffix(path, "']"), "['"); {
	case field == "metadata.labels" && keyed:
		return c.pod.Labels[key], nil
	case field == "metadata.annotations" && keyed:
		return c.pod.Annotations[key], nil
	}
	value, ok := map[string]string{
		"metadata.name":           c.pod.Name,
		"metadata.namespace":      c.pod.Namespace,
		"metadata.uid":            string(c.pod.UID),
		"spec.nodeName":           c.pod.Spec.NodeName,
		"spec.serviceAccountName": c.pod.Spec.ServiceAccountName,
		"status.hostIP":           sharedAddress,
		"status.podIP":            c.ip,
	}[path]
	if !ok {
		return "", fmt.Errorf("the stand-in for the kubelet does not support fieldPath %s", path)
	}
	return value, nil
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) as Kubernetes does: an unknown name stays as it is, and $$ is a dollar sign.
func expand(s string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(s, func(ref string) string {
		if ref == "$$" {
			return "$"
		}
		if value, ok := env[ref[2:len(ref)-1]]; ok {
			return value
		}
		return ref
	})
}

func expandAll(words []string, env map[string]string) (expanded []string) {
	for _, word := range words {
		expanded = append(expanded, expand(word, env))
	}
	return expanded
}

// processEnvironment is c.env in the form of exec.Cmd, where the last entry of a name wins.
func (c *container) processEnvironment() []string {
	list := []string{
		// Version managers and "pip install --user" need these two to find Python and Locust.
		"PATH=" + c.programs() + ":" + os.Getenv("PATH"),
		"HOME=" + os.Getenv("HOME"),
		"HOSTNAME=" + c.pod.Name,
		"TMPDIR=" + c.hostPath("/tmp"),
		"PYTHONUNBUFFERED=1", // as in Locust's image
	}
	for name, value := range c.env {
		list = append(list, name+"="+c.mapPaths(value))
	}
	return append(list, "LOCUST_MASTER_BIND_HOST="+c.ip, "LOCUST_WEB_HOST="+c.ip)
}
