apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sweep-cubes
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 20Gi }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep-driver
spec:
  backoffLimit: 20 # Each try resumes the cube.
  template:
    metadata:
      labels: { app: sweep, role: driver }
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: driver
          image: lambda-sweep
          command:
            - sweep
            - run
            - /etc/sweep/spec/spec.toml
            - --output=/cubes/cube.zarr
            - --scheduler=tls://sweep-scheduler:8786
            - --wait=900
          env:
            - { name: DASK_CONFIG, value: /etc/sweep/dask }
          resources:
            requests: { cpu: "1", memory: 4Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: dask, mountPath: /etc/sweep/dask, readOnly: true }
            - { name: tls, mountPath: /etc/sweep/tls, readOnly: true }
            - { name: scratch, mountPath: /tmp }
            - { name: spec, mountPath: /etc/sweep/spec, readOnly: true }
            - { name: cubes, mountPath: /cubes }
      volumes:
        - { name: dask, configMap: { name: sweep-dask } }
        - { name: tls, secret: { secretName: sweep-tls, defaultMode: 288 } } # 0440
        - { name: scratch, emptyDir: {} }
        - { name: spec, configMap: { name: sweep-spec } }
        - { name: cubes, persistentVolumeClaim: { claimName: sweep-cubes } }
