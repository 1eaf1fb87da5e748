apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: dface
resources:
  - namespace.yaml
  - storage.yaml
  - network-policy.yaml
  - job.yaml
images:
  - name: dface
    newName: registry.example.com/dface # where you pushed the image
    newTag: 0.1.0
