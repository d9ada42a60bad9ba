"""Single sign-on, against a real provider."""

import base64
import html
import json
import os
import re
import subprocess
import time
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
from harness import ROOT, eventually, free_port, is_listening
from test_node_identity import make_certificate

HOME = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "muster/provider"
NODE = HOME / "node/bin/node"

NEW_KEY = """
const [alg, kid] = process.argv.slice(1);
const kind = alg == "ES256" ? ["ec", {namedCurve: "P-256"}] : ["rsa", {modulusLength: 2048}];
const pair = crypto.generateKeyPairSync(...kind);
console.log(JSON.stringify({...pair.privateKey.export({format: "jwk"}), alg, kid}));
"""
SIGN = """
const key = {key: JSON.parse(process.argv[1]), format: "jwk", dsaEncoding: "ieee-p1363"};
console.log(crypto.sign("sha256", Buffer.from(process.argv[2]), key).toString("base64url"));
"""


def node(script, *arguments):
    return subprocess.check_output([NODE, "-e", script, *arguments], text=True).strip()


def encoded(part):
    return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")


class Provider:
    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        self.issuer = f"http://127.0.0.1:{self.port}"

    def start(self, algorithm, key_id):
        self.stop()
        self.key = json.loads(node(NEW_KEY, algorithm, key_id))
        (self.folder / "keys.json").write_text(json.dumps({"keys": [self.key]}))
        command = [NODE, ROOT / "tests/e2e/provider/provider.mjs", str(self.port), self.folder / "keys.json"]
        self.process = subprocess.Popen(command, cwd=HOME)
        eventually(lambda: is_listening(self.port), "the provider")

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def token(self, header=None, key=None, **changes):
        """One as it would issue, but for the changes."""
        claims = {
            "iss": self.issuer,
            "aud": "muster",
            "exp": int(time.time()) + 600,
            "preferred_username": "nobody",
        }
        claims = {name: value for name, value in {**claims, **changes}.items() if value is not None}
        text = f"{encoded(header or {'alg': self.key['alg'], 'kid': self.key['kid']})}.{encoded(claims)}"
        return f"{text}.{node(SIGN, json.dumps(key or self.key), text)}"


def confirm_in_browser(url, name):
    """Submits each form that the provider shows, as a person would."""
    browser = urllib.request.build_opener(
        urllib.request.HTTPCookieProcessor(), urllib.request.ProxyHandler({})
    )
    page = browser.open(url).read().decode()
    while "Sign-in Success" not in page:
        action = html.unescape(re.search(r'<form[^>]* action="([^"]+)"', page)[1])
        fields = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page))
        if 'name="login"' in page:
            fields |= {"login": name, "password": "any"}
        page = (
            browser.open(urllib.parse.urljoin(url, action), urllib.parse.urlencode(fields).encode())
            .read()
            .decode()
        )


@pytest.fixture
def provider(site):
    if not (HOME / "installed").exists():
        pytest.skip("needs scripts/install-provider")
    provider = Provider(site.folder)
    provider.start("RS256", "first")
    provider.config = {
        "sso": {
            "issuer": provider.issuer,
            "client_id": "muster",
            "same_name": True,
            "user_claim": "preferred_username",
            "accounts": [{"group": "lab", "account": "games"}, {"user": "boss", "account": "root"}],
        },
        "roles": [{"role": "operator", "groups": ["sso:ops"]}],
    }
    yield provider
    provider.stop()


def log_in(site, name, *arguments, env=None):
    with site.popen("login", *arguments, env=env) as login:
        asked = login.stderr.readline()
        confirm_in_browser(re.search(r"open (\S+)", asked)[1], name)
        assert login.wait() == 0, login.stderr.read()


@pytest.mark.root
def test_a_user_logs_in_by_the_device_flow_and_gets_their_groups_role_and_account(site, provider):
    site.start_cluster(1, json.dumps(provider.config))
    status = site.json("status")
    laptop = {"MUSTER_SERVER": ""}
    assert "give --pin" in site.refusal("login", status["address"], env=laptop)
    assert "not the one that" in site.refusal("login", status["address"], "--pin", "0" * 64, env=laptop)
    log_in(site, "ada+lab+ops", status["address"], "--pin", status["pin"], env=laptop)

    saved = site.folder / ".config/muster/login.json"
    assert saved.stat().st_mode & 0o777 == 0o600
    site.server.kill()
    site.server.start()
    site.await_server()
    assert site.output_of("id -un", env=laptop) == "games\n"
    site.run("node", "drain", "n1", env=laptop)
    assert "administrator" in site.refusal("audit", env=laptop)
    assert site.audit("--action=drainNode")[0]["credential"].endswith(" of ada")
    session = site.json("token", "list", env=laptop)[0]
    assert site.json("token", "create", env=laptop)["expires"] == session["expires"]

    token = json.loads(saved.read_text())["token"]
    site.run("logout", env=laptop)
    assert not saved.exists() and site.over_tcp(token, "GET", "/v1/jobs")[0] == 401


def test_a_certificate_that_the_system_trusts_stands_in_for_the_pin(site, provider):
    files = make_certificate(site.folder, "site")
    site.start_cluster(0, json.dumps({**provider.config, "tls": files}))
    laptop = {"MUSTER_SERVER": "", "CURL_CA_BUNDLE": files["certificate"]}
    log_in(site, "nobody", site.json("status")["address"], env=laptop)
    assert site.json("status", env=laptop)["user"] == "nobody"


def test_tokens_that_are_wrong_in_any_way_are_refused(site, provider):
    site.start_cluster(0, json.dumps(provider.config))
    good = provider.token(aud=["other", "muster"], groups=["ops"])
    assert site.over_tcp(good, "GET", "/v1/status")[1]["role"] == "operator"
    header, claims, signature = good.split(".")
    for token, status, why in [
        (provider.token(exp=int(time.time()) - 120), 401, "expired"),
        (provider.token(exp=None), 401, "no expiry"),
        (provider.token(nbf=int(time.time()) + 300), 401, "not valid yet"),
        (provider.token(aud="other"), 401, "another audience"),
        (provider.token(aud=None), 401, "another audience"),
        (provider.token(iss="https://elsewhere.example.org"), 401, "another issuer"),
        (provider.token(preferred_username=None), 401, "no claim"),
        (f"{encoded({'alg': 'none'})}.{claims}.", 401, "is not signed"),
        (f"{encoded({'alg': 'none'})}.{claims}.{signature}", 401, "not with RSA or ECDSA"),
        (provider.token({"alg": "HS256", "kid": "first"}), 401, "not with RSA or ECDSA"),
        (provider.token({"alg": "RS256", "crit": ["exp"]}), 401, "extension"),
        (provider.token(key=json.loads(node(NEW_KEY, "RS256", "first"))), 401, "not signed by the provider"),
        (f"{header}.{provider.token().split('.')[1]}.{signature}", 401, "not signed by the provider"),
        (f"{header}.{claims}", 401, "malformed"),
        (provider.token(preferred_username="root"), 403, "no ordinary Unix account"),
        (provider.token(preferred_username="boss"), 403, "no ordinary Unix account"),
        (provider.token(preferred_username="daemon"), 403, "no ordinary Unix account"),
    ]:
        got, answer = site.over_tcp(token, "POST", "/v1/login")
        assert (got, why in answer["error"]["message"]) == (status, True), answer
    assert site.json("token", "list") == []
    assert signature not in json.dumps(site.audit("--refused")) + site.server.log.read_text()


def test_the_providers_keys_are_followed_through_a_rotation_and_an_outage(site, provider):
    site.start_cluster(0, json.dumps(provider.config))
    before = provider.token()
    session = site.over_tcp(before, "POST", "/v1/login")[1]["token"]
    provider.start("ES256", "second")
    after = provider.token()
    assert [site.over_tcp(token, "GET", "/v1/jobs")[0] for token in (after, before, session)] == [
        200,
        401,
        200,
    ]
    provider.stop()
    assert [site.over_tcp(token, "GET", "/v1/jobs")[0] for token in (after, before, session)] == [
        200,
        503,
        200,
    ]
    site.reconfigure({})
    assert [site.over_tcp(token, "GET", "/v1/jobs")[0] for token in (after, session)] == [401, 401]
