# Stand-ins for your services, behind demo.yaml. A process of their own keeps them out of the gateway's figures.
# An edit of this file applies at once too.

listeners:
  - {name: blue, address: 127.0.0.1:18081}
  - {name: green, address: 127.0.0.1:18082}
  - {name: flaky, address: 127.0.0.1:18083}

server:
  workers: 1

log:
  access: off
  # scripts/run waits for the line that says "is ready".
  level: info

routes:
  - name: blue
    match: {listeners: [blue]}
    respond: {body: "Hello from blue\n"}

  - name: green
    match: {listeners: [green]}
    respond: {body: "Hello from green\n"}

  - name: flaky
    match: {listeners: [flaky]}
    filters:
      # Lower the percentage, and the gateway's breaker closes after its next trial.
      - fault: {status: 503, percent: 80}
    respond: {body: "Hello from the flaky backend\n"}
