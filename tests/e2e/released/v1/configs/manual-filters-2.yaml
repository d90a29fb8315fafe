listeners:
  - address: 127.0.0.1:8080
consumers:
  partner:
    api_keys: ["${PARTNER_KEY}"]       # plain, or sha256:HEX
  ops:
    password: ${OPS_PASSWORD_HASH}     # a crypt(3) hash, as from htpasswd -nB
routes:
  - name: feed
    filters: [api_key]
    respond: {body: "for partners\n"}
  - name: internal
    match: {prefix: /internal}
    filters: [basic_auth]
    respond: {body: "for staff\n"}
