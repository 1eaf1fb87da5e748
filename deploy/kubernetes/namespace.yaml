apiVersion: v1
kind: Namespace
metadata:
  name: dface
  labels:
    pod-security.kubernetes.io/enforce: restricted
