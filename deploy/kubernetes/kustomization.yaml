apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [scheduler.yaml, workers.yaml, driver.yaml, network.yaml]
# components: [bucket] # Uncomment this to keep the cube on a bucket, with no volume.
images:
  - name: lambda-sweep
    newName: lambda-sweep # the name that you pushed the image under
    newTag: latest
configMapGenerator:
  - name: sweep-dask
    files: [dask.yaml]
  - name: sweep-spec
    files: [spec.toml]
secretGenerator:
  - name: sweep-tls
    files: [tls/ca.crt, tls/tls.crt, tls/tls.key] # from make-keys.sh
