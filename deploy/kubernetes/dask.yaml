# Dask's configuration in every pod: TLS both ways, and no HTTP route.
distributed:
  comm:
    require-encryption: true
    tls:
      ca-file: /etc/sweep/tls/ca.crt
      scheduler: &identity
        cert: /etc/sweep/tls/tls.crt
        key: /etc/sweep/tls/tls.key
      worker: *identity
      client: *identity
  scheduler:
    http:
      routes: []
  worker:
    http:
      routes: []
