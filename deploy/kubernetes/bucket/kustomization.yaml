# The variant with no volume: the driver writes to a bucket, and only it has the keys.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [network.yaml]
patches:
  - path: driver.yaml
  - path: no-volume.yaml
secretGenerator:
  - name: sweep-bucket
    envs: [keys.env] # which you write, with a line for each AWS_ variable
