listeners:
  - address: 0.0.0.0:8080
admin:
  address: 0.0.0.0:9901
  token: ${ADMIN_TOKEN}
