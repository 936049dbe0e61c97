apiVersion: v1
kind: Service
metadata:
  name: sweep-scheduler
spec:
  selector: { app: sweep, role: scheduler }
  ports:
    - { name: dask, port: 8786 }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sweep-scheduler
spec:
  replicas: 1
  selector:
    matchLabels: { app: sweep, role: scheduler }
  strategy: { type: Recreate }
  template:
    metadata:
      labels: { app: sweep, role: scheduler }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: scheduler
          image: lambda-sweep
          command:
            - dask
            - scheduler
            - --protocol=tls
            - --host=0.0.0.0
            - --port=8786
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          env:
            - { name: DASK_CONFIG, value: /etc/sweep/dask }
          ports:
            - { containerPort: 8786 }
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
      volumes:
        - { name: dask, configMap: { name: sweep-dask } }
        - { name: tls, secret: { secretName: sweep-tls, defaultMode: 288 } } # 0440
        - { name: scratch, emptyDir: {} }
