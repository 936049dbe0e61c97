# The driver may also reach the bucket, on the port of HTTPS or on MinIO's.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sweep-bucket
spec:
  podSelector:
    matchLabels: { app: sweep, role: driver }
  policyTypes: [Egress]
  egress:
    - ports:
        - { port: 443, protocol: TCP }
        - { port: 9000, protocol: TCP }
