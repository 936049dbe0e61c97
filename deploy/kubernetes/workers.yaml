apiVersion: apps/v1
kind: Deployment
metadata:
  name: sweep-workers
spec:
  replicas: 4
  selector:
    matchLabels: { app: sweep, role: worker }
  template:
    metadata:
      labels: { app: sweep, role: worker }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: lambda-sweep
          command:
            - dask
            - worker
            - tls://sweep-scheduler:8786
            - --nthreads=2
            - --memory-limit=4GiB # as below; by default, Dask divides that among the node's cores
            - --no-nanny
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          env:
            - { name: DASK_CONFIG, value: /etc/sweep/dask }
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: dask, mountPath: /etc/sweep/dask, readOnly: true }
            - { name: tls, mountPath: /etc/sweep/tls, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: dask, configMap: { name: sweep-dask } }
        - { name: tls, secret: { secretName: sweep-tls, defaultMode: 288 } } # 0440
        - { name: scratch, emptyDir: {} }
