package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// mountVolumes writes every volume's files under the container's root. claims has the folders of those that are claims.
func (c *container) mountVolumes(ctx context.Context, claims map[string]string) error {
	volumes := map[string]map[string][]byte{}
	for _, v := range c.pod.Spec.Volumes {
		if projectionsOf(v) != nil {
			volumes[v.Name] = map[string][]byte{}
		}
		for _, projection := range projectionsOf(v) {
			files, err := c.project(ctx, projection)
			if err != nil {
				return fmt.Errorf("MountVolume.SetUp failed for volume %q : %w", v.Name, err)
			}
			maps.Copy(volumes[v.Name], files)
		}
	}
	// An earlier attempt may have written keys that have since been removed.
	if err := os.RemoveAll(c.root()); err != nil {
		return err
	}
	for _, m := range c.spec.VolumeMounts {
		target := c.hostPath(m.MountPath)
		var err error
		switch files, projected := volumes[m.Name]; {
		case claims[m.Name] != "":
			err = linkFolder(target, filepath.Join(claims[m.Name], m.SubPath))
		case projected && m.SubPath == "":
			err = writeLinked(target, files)
		default:
			err = writeMount(target, files, m.SubPath)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// projectionsOf expresses a volume as a projected one, or returns nil if it cannot be.
func projectionsOf(v corev1.Volume) []corev1.VolumeProjection {
	switch {
	case v.Projected != nil:
		return v.Projected.Sources
	case v.ConfigMap != nil:
		return []corev1.VolumeProjection{{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: v.ConfigMap.LocalObjectReference, Items: v.ConfigMap.Items, Optional: v.ConfigMap.Optional,
		}}}
	case v.Secret != nil:
		return []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: v.Secret.SecretName}, Items: v.Secret.Items, Optional: v.Secret.Optional,
		}}}
	case v.DownwardAPI != nil:
		return []corev1.VolumeProjection{{DownwardAPI: &corev1.DownwardAPIProjection{Items: v.DownwardAPI.Items}}}
	}
	return nil
}

// project returns a source's files by relative path. Tokens and certificates yield none.
func (c *container) project(ctx context.Context, p corev1.VolumeProjection) (map[string][]byte, error) {
	files := map[string][]byte{}
	switch {
	case p.ConfigMap != nil:
		data, err := c.configMap(ctx, p.ConfigMap.Name, p.ConfigMap.Optional)
		if err != nil {
			return nil, err
		}
		return selectItems("configmap", data, p.ConfigMap.Items, p.ConfigMap.Optional)
	case p.Secret != nil:
		data, err := c.secret(ctx, p.Secret.Name, p.Secret.Optional)
		if err != nil {
			return nil, err
		}
		return selectItems("secret", data, p.Secret.Items, p.Secret.Optional)
	case p.DownwardAPI != nil:
		for _, item := range p.DownwardAPI.Items {
			if item.FieldRef == nil {
				return nil, errors.New("the stand-in for the kubelet does not support resourceFieldRef")
			}
			value, err := c.field(item.FieldRef.FieldPath)
			if err != nil {
				return nil, err
			}
			files[item.Path] = []byte(value)
		}
	}
	return files, nil
}

func selectItems(kind string, data map[string][]byte, items []corev1.KeyToPath, optional *bool) (map[string][]byte, error) {
	if len(items) == 0 {
		return data, nil
	}
	files := map[string][]byte{}
	for _, item := range items {
		if content, ok := data[item.Key]; ok {
			files[item.Path] = content
		} else if !ptr.Deref(optional, false) {
			return nil, fmt.Errorf("%s references non-existent key: %s", kind, item.Key)
		}
	}
	return files, nil
}

func linkFolder(target, folder string) error {
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.MkdirAll(filepath.Dir(target), 0o700)); err != nil {
		return err
	}
	return os.Symlink(folder, target)
}

// writeLinked lays files out as a kubelet does, so that it can swap them all at once: they are in a folder named after
// the time, ..data links to that, and each name at the top links into ..data.
func writeLinked(target string, files map[string][]byte) error {
	version := time.Now().UTC().Format("..2006_01_02_15_04_05.000000000")
	if err := writeMount(filepath.Join(target, version), files, ""); err != nil {
		return err
	}
	links := map[string]string{"..data": version}
	for name := range files {
		top, _, _ := strings.Cut(name, "/")
		links[top] = filepath.Join("..data", top)
	}
	for name, to := range links {
		if err := os.Symlink(to, filepath.Join(target, name)); err != nil {
			return err
		}
	}
	return nil
}

func writeMount(target string, files map[string][]byte, subPath string) error {
	if content, ok := files[subPath]; ok {
		return writeFile(target, content)
	}
	if subPath != "" {
		subPath += "/"
	}
	for name, content := range files {
		if name, ok := strings.CutPrefix(name, subPath); ok {
			if err := writeFile(filepath.Join(target, name), content); err != nil {
				return err
			}
		}
	}
	return os.MkdirAll(target, 0o700)
}

func writeFile(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return os.WriteFile(name, content, 0o600)
}

func (c *container) configMap(ctx context.Context, name string, optional *bool) (map[string][]byte, error) {
	configMap, err := c.api.ConfigMaps(c.pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessOptional(err, "configmap", name, optional)
	}
	data := map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	return data, nil
}

func (c *container) secret(ctx context.Context, name string, optional *bool) (map[string][]byte, error) {
	secret, err := c.api.Secrets(c.pod.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessOptional(err, "secret", name, optional)
	}
	return secret.Data, nil
}

// unlessOptional drops NotFound for an optional object, and otherwise words it as a kubelet does.
func unlessOptional(err error, kind, name string, optional *bool) error {
	switch {
	case !apierrors.IsNotFound(err):
		return err
	case ptr.Deref(optional, false):
		return nil
	}
	return fmt.Errorf("%s %q not found", kind, name)
}
