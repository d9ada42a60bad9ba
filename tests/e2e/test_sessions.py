"""What keeps a browser's session its own."""

import http.client
import json
import re
from contextlib import closing


def ask(site, method, path, headers, body=None):
    with closing(http.client.HTTPConnection(site.api("GET", "/v1/status")[1]["address"])) as connection:
        connection.request(method, path, body and json.dumps(body), headers)
        response = connection.getresponse()
        return response, response.read().decode()


def begin(site, token, origin="http://127.0.0.1"):
    response, body = ask(
        site,
        "POST",
        "/v1/session",
        {"Authorization": f"Bearer {token}", "Muster-Session": "new", "Origin": origin},
    )
    assert response.status == 201, body
    cookie = response.getheader("Set-Cookie")
    return {
        "Cookie": "other=1; " + cookie.partition(";")[0],
        "Muster-Session": json.loads(body)["key"],
    }, cookie


def test_neither_half_of_a_session_is_any_use_alone(site):
    token = site.start_cluster(0).token()
    session, cookie = begin(site, token)
    assert "HttpOnly; SameSite=Strict" in cookie and "Secure" not in cookie
    assert begin(site, token, "https://head")[1].endswith("; Secure")
    assert ask(site, "GET", "/v1/status", session)[0].status == 200
    forgeries = [{name: value} for name, value in session.items()] + [{**session, "Muster-Session": "0" * 32}]
    for headers in forgeries:
        assert ask(site, "POST", "/v1/jobs", headers, {"command": "true"})[0].status == 401
    assert ask(site, "POST", "/v1/session", {"Authorization": f"Bearer {token}"})[0].status == 403
    assert not ask(site, "OPTIONS", "/v1/jobs", {"Origin": "https://elsewhere"})[0].getheader(
        "Access-Control-Allow-Origin"
    )
    assert ask(site, "DELETE", "/v1/session", session)[0].status == 200
    assert ask(site, "GET", "/v1/status", session)[0].status == 401


def test_a_session_has_its_tokens_scope_and_ends_with_it(site):
    token = site.start_cluster(0).json("token", "create", "--role=viewer")
    session, _ = begin(site, token["token"])
    assert ask(site, "POST", "/v1/jobs", session, {"command": "true"})[0].status == 403
    ticket = json.loads(ask(site, "POST", "/v1/tickets", session)[1])["url"].partition("=")[2]
    site.run("token", "revoke", token["id"])
    assert ask(site, "GET", "/v1/status", session)[0].status == 401
    assert ask(site, "POST", "/v1/session", {"Muster-Session": "new"}, {"ticket": ticket})[0].status == 401
    assert ticket not in json.dumps(site.audit())
    join = {"Authorization": "Bearer " + site.json("node", "join-command")["token"], "Muster-Session": "new"}
    assert ask(site, "POST", "/v1/session", join)[0].status == 403


def test_the_page_comes_with_a_strict_policy_and_loads_nothing_from_elsewhere(site):
    assert ask(site.start_cluster(0), "GET", "/", {})[0].getheader("Location") == "/console/"
    response, page = ask(site, "GET", "/console/jobs/1", {})
    policy = response.getheader("Content-Security-Policy")
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    files = re.findall(r'(?:src|href)="([^"]+)"', page)
    kinds = {ask(site, "GET", file, {})[0].getheader("Content-Type").partition(";")[0] for file in files}
    assert kinds == {"text/javascript", "text/css", "image/svg+xml"}


def test_a_narrow_token_cannot_crowd_out_its_owners_others(site):
    own, _ = begin(site.start_cluster(0), site.token())
    narrow = site.token("--role=viewer")
    sessions = [begin(site, narrow)[0] for _ in range(22)]
    assert [ask(site, "GET", "/v1/status", each)[0].status for each in (own, sessions[0], sessions[-1])] == [
        200,
        401,
        200,
    ]
    assert len(site.json("token", "list")) == 23
