# Changes apply when this file is saved. A bad file leaves the running config in place.
# Check one first with: tidegate check -c /etc/tidegate/tidegate.yaml
# Examples are in share/tidegate/examples, under /usr or /usr/local.

listeners:
  # To serve other machines, use 0.0.0.0:80.
  - address: 127.0.0.1:8080

# Metrics, status and the dashboard.
admin:
  address: 127.0.0.1:9901

log:
  # Or stdout, for the journal, or a file under /var/log/tidegate. A reload reopens the file.
  access: "off"

upstreams:
  app:
    endpoints: [127.0.0.1:9001]

routes:
  - name: all
    upstream: app
