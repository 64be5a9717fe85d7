package ownership_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func mounting(volume string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: volume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		container(d).VolumeMounts = []corev1.VolumeMount{{Name: volume, MountPath: "/mnt"}}
	}
}

func TestHandEditThatClashesWithOurFieldIsRepaired(t *testing.T) {
	const pod, app = "/spec/template/spec", "/spec/template/spec/containers/0"
	full := func() client.Object {
		return deployment(func(d *appsv1.Deployment) {
			d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
			mounting("tmp")(d)
			container(d).Env = []corev1.EnvVar{{Name: "A", Value: "1"}}
			container(d).Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: 80, HostPort: 8080}}
			container(d).LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}}
		})
	}
	each(t, []mode{withSource, direct}, usual.with(undamped), func(e *env) {
		e.sync(full(), service())
		e.edit(full(), `[{"op":"add","path":"`+pod+`/containers/-","value":{"name":"sidecar","image":"x"}}]`)
		want := stored(e, deployment()).Spec
		for _, edit := range []string{
			`[{"op":"replace","path":"` + pod + `/volumes/0","value":{"name":"tmp","hostPath":{"path":"/tmp"}}}]`,
			`[{"op":"replace","path":"` + app + `/env/0","value":{"name":"A","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}}]`,
			`[{"op":"replace","path":"` + app + `/ports/0/containerPort","value":81}]`,
			`[{"op":"replace","path":"` + app + `/ports/0/protocol","value":"UDP"}]`,
			`[{"op":"replace","path":"` + app + `/livenessProbe","value":{"tcpSocket":{"port":80}}}]`,
			`[{"op":"replace","path":"` + app + `/ports/0","value":{"name":"new","containerPort":81,"hostPort":8080}}]`,
			`{"spec":{"strategy":{"type":"RollingUpdate","rollingUpdate":{"maxSurge":2}}}}`,
		} {
			e.edit(full(), edit)
			assert.True(e, e.apply(full()), edit)
			assert.Equal(e, want, stored(e, deployment()).Spec, edit)
			e.atRest(full)
		}
		ports := stored(e, service()).Spec.Ports
		for _, edit := range []string{
			`{"spec":{"ports":[{"port":81}]}}`, `{"spec":{"ports":[{"port":80,"protocol":"UDP"}]}}`, `{"spec":{"ports":[{"name":"new","port":81}]}}`,
		} {
			e.edit(service(), edit)
			e.apply(service())
			assert.Equal(e, ports, stored(e, service()).Spec.Ports, edit)
		}

		e.apply(deployment())
		assert.Nil(e, container(stored(e, deployment())).LivenessProbe, "what was restored is ours to drop")
	})
}

func TestHandEditToAFieldThatExcludesOursIsRepaired(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		for _, c := range []struct{ manifest, theirs, edit string }{
			{`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1}}`,
				`{"spec":{"unhealthyPodEvictionPolicy":"AlwaysAllow"}}`, `{"spec":{"minAvailable":null,"maxUnavailable":1}}`},
			{`{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {ours: a}}`,
				`{"binaryData":{"theirs":"eA=="}}`, `{"data":null,"binaryData":{"ours":"eA=="}}`},
		} {
			child := parse(e, c.manifest)
			e.apply(child)
			e.edit(child, c.theirs)
			want := stored(e, child)
			e.edit(child, c.edit)
			e.apply(parse(e, c.manifest))
			got := stored(e, child)
			got.Object["metadata"] = want.Object["metadata"]
			assert.Equal(e, want, got)
		}
	})
}

func TestRepairKeepsAFieldThatTheRefusalOnlyMentions(t *testing.T) {
	each(t, []mode{direct}, setup{}, func(e *env) {
		e.apply(widget(e, `{disk: 10}`))
		e.edit(widget(e, `{}`), `{"spec":{"disk":20,"remark":"theirs"}}`)
		assert.Equal(e, []string{"patch 422"}, e.realWrites(func() { assert.ErrorContains(e, e.applyErr(widget(e, `{disk: 10}`)), "can only grow") }))

		e.apply(widget(e, `{source: {tag: a}}`))
		e.edit(widget(e, `{}`), `{"spec":{"source":{"tag":null,"digest":"b","mirrors":7}}}`)
		e.apply(widget(e, `{source: {tag: a}}`))
		assert.Subset(e, stored(e, widget(e, `{}`)).Object["spec"],
			map[string]any{"source": map[string]any{"tag": "a", "mirrors": int64(7)}, "remark": "theirs"})
	})
}

func TestRepairOfAClashKeepsOthersListItems(t *testing.T) {
	const pod = "/spec/template/spec"
	each(t, []mode{direct}, setup{}, func(e *env) {
		desired := func() client.Object {
			return parse(e, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}},
				template: {metadata: {labels: {a: b}}, spec: {volumes: [{name: tmp, emptyDir: {}}], containers: [
					{name: a, image: a, env: [{name: A, value: a}, {name: B, value: b}], volumeMounts: [{name: tmp, mountPath: /a}, {name: tmp, mountPath: /b}]},
					{name: b, image: b, resources: {limits: {cpu: "0.5"}}}]}}}}`)
		}
		e.apply(desired())
		e.edit(desired(), `[{"op":"add","path":"`+pod+`/containers/0/env/-","value":{"name":"THEIRS"}},
			{"op":"add","path":"`+pod+`/containers/1/env","value":[{"name":"THEIRS"}]}]`)
		want := stored(e, deployment()).Spec.Template.Spec
		for _, edit := range []string{
			`[{"op":"replace","path":"` + pod + `/volumes/0","value":{"name":"tmp","hostPath":{"path":"/tmp"}}}]`,
			`[{"op":"replace","path":"` + pod + `/containers/0/env/1","value":{"name":"B","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}},
				{"op":"remove","path":"` + pod + `/containers/0/env/0"}]`,
		} {
			e.edit(desired(), edit)
			e.apply(desired())
			assert.Equal(e, want, stored(e, deployment()).Spec.Template.Spec, edit)
		}
	})
}
