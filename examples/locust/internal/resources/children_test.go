package resources

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	v2 "github.com/reconcilekit/reconcilekit/examples/locust/api/v2"
)

// parse returns a minimal test with more of the spec laid over it.
func parse(t *testing.T, spec string) *v2.LocustTest {
	var test v2.LocustTest
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
metadata: {name: shop.v2, namespace: ns, uid: u}
spec: {image: i, master: {command: -f a.py -u 5}, worker: {command: -f a.py, replicas: 3}}
status: {run: {generation: 4}}`), &test))
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &test.Spec))
	return &test
}

func build(t *testing.T, spec string) Children {
	children, err := Build(parse(t, spec))
	require.NoError(t, err)
	return children
}

func container(job *batchv1.Job) corev1.Container { return job.Spec.Template.Spec.Containers[0] }

func args(job *batchv1.Job) string { return strings.Join(container(job).Args, " ") }

func TestChildrenHaveTheNamesLabelsAndArgumentsThatUsersKnow(t *testing.T) {
	c := build(t, `worker: {extraArgs: [--loglevel, DEBUG], labels: {team: a, app: mine, locust.io/run: "0"}}`)
	var names []string
	for _, child := range append(c.Support, c.Master, c.Worker) {
		names = append(names, child.GetName())
	}
	assert.Equal(t, []string{"shop-v2-locust-operator", "shop-v2-master", "shop-v2-master", "shop-v2-worker"}, names)
	assert.Equal(t, "--locustfile a.py,/lotest-operator/lotest_hook.py -u 5 --master --master-port=5557 --expect-workers=3 "+
		"--autostart --autoquit 60 --enable-rebalancing --only-summary", args(c.Master))
	assert.Equal(t, "--locustfile a.py,/lotest-operator/lotest_hook.py --worker --master-port=5557 --master-host=shop-v2-master --loglevel DEBUG", args(c.Worker))
	assert.Equal(t, map[string]string{
		"app": "mine", "team": "a", "performance-test-name": "shop.v2", "performance-test-pod-name": "shop-v2-worker",
		"locust.io/test-uid": "u", "locust.io/run": "4", "locust.io/role": "worker",
	}, c.Worker.Spec.Template.Labels)
	assert.Equal(t, "shop.v2", c.Master.Spec.Template.Labels["app"])
	assert.Equal(t, []int32{3, 0}, []int32{*c.Worker.Spec.Parallelism, *c.Worker.Spec.BackoffLimit})
	assert.True(t, *c.Worker.Spec.Suspend)
	assert.False(t, *c.Master.Spec.Template.Spec.EnableServiceLinks)
}

func TestAutoquitNeedsAutostart(t *testing.T) {
	assert.NotContains(t, args(build(t, `master: {autostart: false}`).Master), "--auto")
	assert.Contains(t, args(build(t, `master: {autoquit: {enabled: false}}`).Master), "--autostart --enable")
	assert.Contains(t, args(build(t, `master: {autoquit: {timeout: 0}}`).Master), "--autoquit 0 ")
}

func TestCommandWithoutALocustfileGetsTheLikelyOne(t *testing.T) {
	for spec, want := range map[string]string{
		``: "locustfile.py",
		`testFiles: {configMapRef: c, srcMountPath: /s/}`:             "/s/locustfile.py",
		`env: {variables: [{name: LOCUST_LOCUSTFILE, value: /x.py}]}`: "$(LOCUST_LOCUSTFILE)",
	} {
		assert.Contains(t, strings.Split(container(build(t, "worker: {command: locust}\n"+spec).Worker).Args[1], ","), want)
	}
}

func TestOperatorsOwnLocustfilesSurroundTheUsers(t *testing.T) {
	const folders, hook = "/lotest-operator/lotest_folders.py,", ",/lotest-operator/lotest_hook.py"
	for files, want := range map[string]string{
		"a.py,b.py": "a.py,b.py" + hook,
		"a.py,/src": folders + "a.py,/src" + hook,
		"$(FILES)":  folders + "$(FILES)" + hook,
		"-":         "-",
	} {
		assert.Equal(t, []string{"--locustfile", want}, container(build(t, "worker: {command: '-f "+files+"'}").Worker).Args[:2])
	}
}

func TestDefaultRunDeadlineOutlastsTheRunTime(t *testing.T) {
	for spec, want := range map[string]string{``: "86400", `master: {command: -t 48h}`: "176400", `deadlines: {runSeconds: 9}`: "9"} {
		assert.Contains(t, container(build(t, spec).Master).Env, corev1.EnvVar{Name: "LOTEST_RUN_SECONDS", Value: want})
	}
	assert.Equal(t, ptr.To[int64](5+9+120), build(t, `deadlines: {startSeconds: 5, runSeconds: 9}`).Worker.Spec.ActiveDeadlineSeconds)
}

func TestUsersVariablesOverrideTheOperators(t *testing.T) {
	c := build(t, `
testFiles: {libConfigMapRef: lib}
observability: {openTelemetry: {enabled: true, endpoint: "c:4317", extraEnvVars: {OTEL_METRICS_EXPORTER: none}}}
env: {variables: [{name: A, value: "1"}, {name: OTEL_TRACES_EXPORTER, value: console}, {name: A, value: "2"}]}`)
	var got []string
	for _, v := range container(c.Worker).Env {
		got = append(got, v.Name+"="+v.Value)
	}
	assert.Equal(t, []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=c:4317", "OTEL_EXPORTER_OTLP_INSECURE=false", "OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
		"OTEL_METRICS_EXPORTER=none", "PYTHONPATH=/opt/locust/lib", "OTEL_TRACES_EXPORTER=console", "A=2",
	}, got)
	assert.Contains(t, args(c.Worker), ".py --otel --worker")
}

func TestOpenTelemetryEndpointCanNameTheNode(t *testing.T) {
	env := container(build(t, `
observability: {openTelemetry: {enabled: true, endpoint: "http://$(NODE_IP):4317"}}
env: {variables: [{name: NODE_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]}`).Worker).Env
	assert.Equal(t, "NODE_IP", env[0].Name, "the kubelet expands only variables that come earlier")
}

func TestRepeatedPullSecretIsSentOnce(t *testing.T) {
	c := build(t, `imagePullSecrets: [{name: b}, {name: a}, {name: b}]`)
	assert.Equal(t, []corev1.LocalObjectReference{{Name: "b"}, {Name: "a"}}, c.Worker.Spec.Template.Spec.ImagePullSecrets)
}

func TestEachRoleGetsOnlyItsOwnVolumes(t *testing.T) {
	c := build(t, `
testFiles: {configMapRef: scripts}
env: {secretMounts: [{name: tls, mountPath: /tls}]}
volumes: [{name: out, emptyDir: {}}, {name: data, emptyDir: {}}]
volumeMounts: [{name: out, mountPath: /out, target: master}, {name: data, mountPath: /data}]`)
	for job, want := range map[*batchv1.Job][]string{
		c.Master: {"/lotest-operator", "/lotest/src", "/tls", "/out", "/data"},
		c.Worker: {"/lotest-operator", "/lotest/src", "/tls", "/data"},
	} {
		var paths []string
		for _, mount := range container(job).VolumeMounts {
			paths = append(paths, mount.MountPath)
		}
		assert.Equal(t, want, paths)
		assert.Len(t, job.Spec.Template.Spec.Volumes, len(want))
	}
}

func TestHookIsToldOfEverySecret(t *testing.T) {
	const spec = `
env:
  secretRefs: [{name: a}]
  secretMounts: [{name: b, mountPath: /b}]
  variables: [{name: C, valueFrom: {secretKeyRef: {name: c, key: k}}}, {name: PLAIN, value: x}]
volumes: [{name: d, projected: {sources: [{secret: {name: d}}]}}, {name: plain, emptyDir: {}}]
volumeMounts: [{name: plain, mountPath: /plain}, {name: d, mountPath: /d, target: `
	both := secrets(parse(t, spec+"both}]"))
	assert.Equal(t, []string{"C"}, both.Variables)
	assert.Equal(t, []string{"/lotest-secrets/0", "/b", "/d"}, both.Paths)
	assert.Equal(t, []string{"/lotest-secrets/0", "/b", "/lotest-secrets/only-on-workers"}, secrets(parse(t, spec+"worker}]")).Paths)
}

func TestAnyNameGivesValidChildren(t *testing.T) {
	for _, name := range []string{"1st", strings.Repeat("a", 60), strings.Repeat("a.", 126) + "a"} {
		test := parse(t, `webUI: {enabled: true}`)
		test.Name = name
		c, err := Build(test)
		require.NoError(t, err)
		for _, child := range append(c.Support, c.Master, c.Worker) {
			assert.Empty(t, utilvalidation.IsDNS1035Label(child.GetName()))
		}
		assert.Empty(t, validation.ValidateLabels(c.Worker.Spec.Template.Labels, nil))
	}
}

func TestReferencesAreThoseThatAPodCannotStartWithout(t *testing.T) {
	test := parse(t, `
testFiles: {configMapRef: c1, libConfigMapRef: c1}
env:
  configMapRefs: [{name: c2}]
  secretRefs: [{name: s1}]
  secretMounts: [{name: s2, mountPath: /s}]
  variables:
  - {name: A, valueFrom: {secretKeyRef: {name: s3, key: k}}}
  - {name: B, valueFrom: {configMapKeyRef: {name: optional, key: k, optional: true}}}
volumes:
- {name: a, projected: {sources: [{configMap: {name: c3}}, {secret: {name: s4}}]}}
- {name: b, secret: {secretName: unmounted}}
volumeMounts: [{name: a, mountPath: /a}]`)
	for kind, want := range map[string][]string{"ConfigMap": {"ns/c1", "ns/c2", "ns/c3"}, "Secret": {"ns/s1", "ns/s2", "ns/s3", "ns/s4"}} {
		var got []string
		for _, key := range References(test, kind) {
			got = append(got, key.String())
		}
		assert.Equal(t, want, got)
	}
}
