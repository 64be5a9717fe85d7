package workload

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const bystanderSize = 10_000

// Crowd restarts the operator, and meanwhile creates Driver.Bystanders objects of 10 KB that no App has to do with.
// Half are Secrets, and half ConfigMaps.
var Crowd = Step{Name: "restart among bystanders", restart: true, whileStopped: createBystanders}

func createBystanders(ctx context.Context, d *Driver) error {
	content := strings.Repeat("x", bystanderSize)
	return asUsers(d.Bystanders, func(i int) error {
		name := metav1.ObjectMeta{Namespace: d.Namespace, Name: fmt.Sprintf("bystander-%05d", i)}
		if i%2 == 0 {
			return d.Client.Create(ctx, &corev1.Secret{ObjectMeta: name, Data: map[string][]byte{"content": []byte(content)}})
		}
		return d.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: name, Data: map[string]string{"content": content}})
	})
}
