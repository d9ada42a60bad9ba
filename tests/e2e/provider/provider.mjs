// A real OpenID provider on loopback: node provider.mjs PORT KEYS.json. Anyone may sign in as NAME+GROUP+GROUP.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { default: Provider } = createRequire(`${process.cwd()}/`)("oidc-provider");
const [port, keys] = process.argv.slice(2);
const client = (id) => ({
  client_id: id,
  token_endpoint_auth_method: "none",
  grant_types: ["urn:ietf:params:oauth:grant-type:device_code", "authorization_code"],
  response_types: ["code"],
  // A native client may come back on any port of loopback.
  application_type: "native",
  redirect_uris: ["http://127.0.0.1/console/"],
  id_token_signed_response_alg: JSON.parse(readFileSync(keys)).keys[0].alg,
});

new Provider(`http://127.0.0.1:${port}`, {
  clients: [client("muster"), client("other")],
  jwks: JSON.parse(readFileSync(keys)),
  features: { deviceFlow: { enabled: true } },
  claims: { openid: ["sub"], profile: ["preferred_username", "groups"] },
  conformIdTokenClaims: false,
  findAccount: (_, id) => {
    const [name, ...groups] = id.split("+");
    return { accountId: id, claims: () => ({ sub: id, preferred_username: name, groups }) };
  },
}).listen(Number(port), "127.0.0.1");
