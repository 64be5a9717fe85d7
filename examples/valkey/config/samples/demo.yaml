apiVersion: valkey.example.com/v1
kind: Valkey
metadata:
  name: demo
spec:
  image: valkey/valkey:9.0
  storage: 1Gi
