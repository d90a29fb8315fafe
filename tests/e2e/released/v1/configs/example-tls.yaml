# HTTPS for clients, a redirect from plain HTTP, and mutual TLS to an upstream.
# Paths are relative to this file. A renewed certificate is served as soon as its file changes.
#
# To try it with a self-signed certificate:
#   openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost \
#     -keyout site.key -out site.pem
#   cp site.pem ca.pem; cp site.pem client.pem; cp site.key client.key

listeners:
  - name: plain
    address: 0.0.0.0:8080
  - name: secure
    address: 0.0.0.0:8443
    tls:
      # List more to choose by SNI. The first is the default.
      certificates:
        - {cert: site.pem, key: site.key}
  - name: partners
    address: 0.0.0.0:9443
    tls:
      certificates:
        - {cert: site.pem, key: site.key}
      # Only clients with a certificate from this authority may connect.
      client_ca: ca.pem

admin:
  address: 127.0.0.1:9901

upstreams:
  site:
    endpoints: [127.0.0.1:9001]
  billing:
    endpoints: [127.0.0.1:9002]
    tls:
      ca: ca.pem
      server_name: billing.internal
      cert: client.pem
      key: client.key

routes:
  - name: to-https
    match: {listeners: [plain]}
    redirect: {status: 308, scheme: https, port: 8443}

  - name: site
    match: {listeners: [secure]}
    filters:
      - response_headers:
          set: {Strict-Transport-Security: max-age=86400}
    upstream: site

  - name: billing
    match: {listeners: [partners]}
    upstream: billing
