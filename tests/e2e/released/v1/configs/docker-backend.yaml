# A stand-in for a service, for compose.yaml.

listeners:
  - address: 0.0.0.0:8080

log:
  access: "off"

routes:
  - name: hello
    respond:
      body: "Hello from ${HOSTNAME:-a backend}\n"
