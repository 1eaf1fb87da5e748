apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: dface
spec:
  job:
    spec:
      restartPolicy: OnFailure # the same command resumes
      automountServiceAccountToken: false
      securityContext: &pod-security
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch # or each pod would walk the whole gallery before it starts
        seccompProfile: {type: RuntimeDefault}
      volumes: &volumes
        - {name: data, persistentVolumeClaim: {claimName: dface-data}}
        - &tmp-volume {name: tmp, emptyDir: {}}
      containers:
        - name: runner
          image: dface
          command: [dface]
          args: [run, /data/images, /data/out, --align=crop, --scheduler=$(DASK_SCHEDULER_ADDRESS)]
          env:
            # The scheduler's pod may still be waiting for a node.
            - &patience {name: DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT, value: 300s}
          envFrom: &credentials
            - secretRef: {name: dface-s3, optional: true}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext: &container-security
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: data, mountPath: /data}
            - &tmp-mount {name: tmp, mountPath: /tmp}
  cluster:
    spec:
      scheduler:
        spec:
          automountServiceAccountToken: false
          securityContext: *pod-security
          volumes: [*tmp-volume]
          containers:
            - name: scheduler
              image: dface
              command: [dask, scheduler]
              args: [--host=$(POD_IP), --port=8786, "--dashboard-address=127.0.0.1:8787"]
              env:
                - &pod-ip {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                # Dask blames a task for each worker that is lost while holding it, even to pre-emption.
                - {name: DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES, value: "10"}
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
              readinessProbe:
                tcpSocket: {port: tcp-comm}
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 2Gi}
              securityContext: *container-security
              volumeMounts: [*tmp-mount]
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: dface
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
      worker:
        replicas: 2
        spec:
          automountServiceAccountToken: false
          securityContext: *pod-security
          volumes: *volumes
          containers:
            - name: worker
              image: dface
              command: [dask, worker]
              args:
                - $(DASK_SCHEDULER_ADDRESS)
                - --name=$(DASK_WORKER_NAME)
                - --host=$(POD_IP)
                - --nthreads=$(CORES)
                - --memory-limit=$(MEMORY)
                - --dashboard-address=127.0.0.1:0
              env:
                - *pod-ip
                - *patience
                - {name: CORES, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}
                - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
              envFrom: *credentials
              resources:
                requests: {cpu: "4", memory: 8Gi}
                limits: {memory: 8Gi}
              securityContext: *container-security
              volumeMounts: *mounts
