# The sweep's pods talk to each other and to DNS, and to nothing else.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sweep
spec:
  podSelector:
    matchLabels: { app: sweep }
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: sweep }
  egress:
    - to:
        - podSelector:
            matchLabels: { app: sweep }
    - ports:
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
