# Whoever reaches a Dask scheduler or worker can run code on it, and the operator sets up no TLS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dface
spec:
  podSelector: &job
    matchLabels:
      dask.org/cluster-name: dface
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: *job
    # The operator asks the scheduler which workers to retire.
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
          podSelector:
            matchLabels:
              app.kubernetes.io/name: dask-kubernetes-operator
      ports:
        - port: tcp-comm
