// An OpenID provider on a free loopback port. It prints its issuer. Tokens for urn:jwt are JWTs, and all others opaque.

import {generateKeyPairSync} from "node:crypto";
import {createServer} from "node:http";

import Provider from "oidc-provider";

const client = (name) => ({
  client_id: name,
  client_secret: `${name} s3cret:+`,
  grant_types: ["client_credentials"],
  redirect_uris: [],
  response_types: [],
});

const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: ["gateway", "shop", "blog"].map(client),
    jwks: {keys: [generateKeyPairSync("rsa", {modulusLength: 2048}).privateKey.export({format: "jwk"})]},
    extraTokenClaims: () => ({tier: "gold", roles: ["ops", "eu"]}),
    features: {
      clientCredentials: {enabled: true},
      introspection: {enabled: true},
      revocation: {enabled: true},
      resourceIndicators: {
        getResourceServerInfo: (_, resource) =>
          ({scope: "read orders:write", audience: "orders", accessTokenFormat: resource === "urn:jwt" ? "jwt" : "opaque"}),
      },
    },
  });
  server.on("request", provider.callback());
  console.log(`issuer ${issuer}`);
});
