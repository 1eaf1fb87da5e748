# The images and the stores. Every pod but the scheduler mounts it, so its storage class must span nodes.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dface-data
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
