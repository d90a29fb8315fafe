# The image's default: everything goes to $UPSTREAM. Mount a folder at /etc/tidegate to replace it.
# A file that is mounted by itself misses the edits of editors that save by renaming.

listeners:
  - address: 0.0.0.0:8080

# Without a token, other machines get only /metrics, /healthz and /readyz.
admin:
  address: 0.0.0.0:9901

upstreams:
  app:
    endpoints:
      - ${UPSTREAM:-127.0.0.1:9001}

routes:
  - name: all
    upstream: app
