# It waits for its Secret: kubectl create secret generic sessions-auth --from-file=password=FILE
apiVersion: valkey.example.com/v1
kind: Valkey
metadata:
  name: sessions
spec:
  image: valkey/valkey:9.0
  storage: 2Gi
  deletionPolicy: Delete
  passwordSecretName: sessions-auth
  exporterImage: oliver006/redis_exporter:v1.66.0
  podTemplate:
    metadata:
      labels:
        team: web
    spec:
      containers:
        - name: valkey
          args: [--maxmemory, 200mb]
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
