apiVersion: batch/v1
kind: Job
metadata:
  name: sweep-driver
spec:
  template:
    spec:
      containers:
        - name: driver
          command:
            - sweep
            - run
            - /etc/sweep/spec/spec.toml
            - --output=s3://cubes/cube.zarr # a bucket of yours, which must exist
            - --scheduler=tls://sweep-scheduler:8786
            - --wait=900
          envFrom:
            - secretRef: { name: sweep-bucket }
          volumeMounts:
            - { mountPath: /cubes, $patch: delete }
      volumes:
        - { name: cubes, $patch: delete }
