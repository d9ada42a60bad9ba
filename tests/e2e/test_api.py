"""The REST API, and the OpenAPI document that describes it."""

import gzip
import json
import re
import socket
from pathlib import Path

import jsonschema
import pytest
from harness import eventually

OPENAPI_SCHEMA = Path("/usr/share/openapi-specification/schemas/v3.0/schema.json")


def operations_of(document):
    return {
        (method.upper(), path): entry
        for path, methods in document["paths"].items()
        for method, entry in methods.items()
    }


def strictly(schema):
    """So that a field which is not documented is an error."""
    if isinstance(schema, dict):
        closed = {"additionalProperties": False} if "properties" in schema else {}
        return {**{key: strictly(value) for key, value in schema.items()}, **closed}
    return [strictly(item) for item in schema] if isinstance(schema, list) else schema


def test_the_document_is_valid_openapi(site):
    if not OPENAPI_SCHEMA.exists():
        pytest.skip("needs Debian's openapi-specification")
    document = site.start_cluster(0).api("GET", "/openapi.json")[1]
    # Debian has the schema of OpenAPI 3.0. For us, 3.1 differs only in using JSON Schema 2020-12 for types.
    outline = json.loads(
        json.dumps(document),
        object_hook=lambda it: {**it, **{key: {} for key in it.keys() & {"schema", "schemas"}}},
    )
    jsonschema.validate({**outline, "openapi": "3.0.3"}, json.loads(OPENAPI_SCHEMA.read_text()))
    for schema in document["components"]["schemas"].values():
        jsonschema.Draft202012Validator.check_schema(schema)


def call_workflow_routes(call, cluster):
    serving = {"name": "s", "command": "exec python3 -m http.server $MUSTER_PORT", "drain": "0s"}
    call("POST", "/v1/services", body={**serving, "ready": {"every": "0.1s"}})
    replica = cluster.json("service", "show", "s", "--wait")["replicas"][0]["job"]
    call("GET", "/v1/jobs/{job}/port", replica, headers={"Upgrade": "muster-port/1"})
    call("POST", "/v1/services", body=serving)
    call("POST", "/v1/services/{service}/rollback", "s")
    call("POST", "/v1/services/{service}/scale", "s", {"replicas": 2})
    for path in ("/v1/services", "/v1/services/{service}", "/v1/traefik"):
        call("GET", path, "s")
    call("DELETE", "/v1/services/{service}", "s")

    code = call("POST", "/v1/code", body=gzip.compress(b""))["digest"]
    pipeline = {"name": "p", "jobs": [{"name": "a", "command": "true", "hold": True, "code": code}]}
    submitted = call("POST", "/v1/pipelines", body=pipeline)
    call("GET", "/v1/jobs/{job}/code", submitted["jobs"][0]["job"])
    for action in ("cancel", "rerun", "cancel"):
        call("POST", "/v1/pipelines/{pipeline}/" + action, submitted["id"])
    call("GET", "/v1/pipelines/{pipeline}", submitted["id"])
    assert call("GET", "/v1/pipelines", query="?all=true")["pipelines"]
    call("POST", "/v1/schedules", body={**pipeline, "schedule": {"cron": "@yearly"}})
    for action in ("pause", "resume"):
        call("POST", "/v1/schedules/{schedule}/" + action, "p")
    call("GET", "/v1/schedules")
    call("DELETE", "/v1/schedules/{schedule}", "p")
    eventually(lambda: not cluster.json("jobs"))


def call_reach_routes(call, cluster):
    peer = {"name": "east", "server": f"unix:{cluster.folder}/absent.sock", "token": cluster.token()}
    cluster.reconfigure(
        {
            "pools": [{"name": "p", "max_nodes": 1, "cpus": 1, "memory": "1G", "provider": "/bin/true"}],
            "carbon": {"hourly": [400, 100]},
            "federation": {"name": "home", "peers": [peer]},
        }
    )
    assert call("GET", "/v1/pools")["pools"]
    call("POST", "/v1/pools/{pool}/retry", "p")
    assert call("GET", "/v1/grid")["carbon"]["points"]
    assert call("GET", "/v1/clusters")["clusters"][1]["trouble"]
    call("DELETE", "/v1/clusters/{cluster}/undelivered", "east")
    assert call("POST", "/v1/bids", body={"command": ["echo"], "time": "1h"})["bids"][1]["refusal"]


def test_every_route_answers_as_the_document_says(cluster):
    document = cluster.api("GET", "/openapi.json")[1]
    operations = operations_of(document)
    untried = set(operations)

    def conforms(value, content):
        schema = {
            **content["application/json"].get("schema", {}),
            "components": strictly(document["components"]),
        }
        jsonschema.Draft202012Validator(schema).validate(value)

    def call(method, path, subject="", body=None, query="", headers=None):
        operation = operations[method, path]
        untried.discard((method, path))
        if isinstance(body, dict):
            conforms(body, operation["requestBody"]["content"])
        target = re.sub(r"{\w+}", str(subject), path)
        with cluster.request(method, target + query, body, headers) as response:
            content = operation["responses"][str(response.status)].get("content", {})
            assert list(content) == ([] if response.status == 101 else [response.getheader("Content-Type")])
            if "application/json" in content:
                conforms(answer := json.load(response), content)
                return answer

    job = call("POST", "/v1/jobs", body={"command": ["echo"], "gpus": 16, "time": "1h", "hold": True})["id"]
    call("POST", "/v1/jobs/{job}/update", job, {"time": "2h"})
    for action in ("hold", "release"):
        call("POST", "/v1/jobs/{job}/" + action, job)
    cluster.run("wait", job)
    call("GET", "/v1/jobs/{job}", job)
    call("GET", "/v1/jobs/{job}/output", job)
    array = call("POST", "/v1/jobs", body={"script": "true", "array": "1-3", "hold": True})["id"]
    call("GET", "/v1/jobs", query="?all=true")
    call("POST", "/v1/jobs/{job}/cancel", array, {"grace": "0s"})
    running = cluster.submit(cluster.gate(), "--gpus=12", "--time=1h")
    call("POST", "/v1/jobs/{job}/checkpointed", running)
    held = call("POST", "/v1/jobs", body={"runs_on": "none"})["id"]
    step = {"step": call("POST", "/v1/jobs/{job}/steps", held, {"tasks": 1})["step"]["number"]}
    upgrade = {"Upgrade": "muster-step/1"}
    call("GET", "/v1/jobs/{job}/steps/attach", held, query="?step=0&attempt=1&rank=0", headers=upgrade)
    for action, body in [
        ("steps/cancel", step),
        ("steps/end", {**step, "end": {"exit_code": 1}}),
        ("signal", {"signal": "USR1"}),
        ("suspend", None),
        ("resume", None),
        ("finish", {"exit_code": 0}),
    ]:
        call("POST", "/v1/jobs/{job}/" + action, held, body)
    again = cluster.submit("sleep 600")
    call("POST", "/v1/jobs/{job}/requeue", again, {"hold": True})
    call("POST", "/v1/cancel", body={"jobs": [str(again), "999"]})
    call("GET", "/v1/site", query="?sizes=true")
    call("GET", "/v1/rows")
    assert call("POST", "/v1/dry-run", body={"command": ["echo"], "gpus": 8})["advice"]
    waiting = cluster.submit("true", "--gpus=8")
    assert call("GET", "/v1/jobs/{job}/why", waiting)["advice"]
    assert call("GET", "/v1/overview")["longest_waiting"]
    for path in ("/v1/queues", "/v1/capacity", "/metrics", "/healthz", "/readyz"):
        call("GET", path)
    for path in ("usage", "usage.csv", "budgets", "map", "timeline", "history"):
        call("GET", "/v1/" + path)
    call("GET", "/v1/jobs/{job}/gauges", running)
    ticket = call("POST", "/v1/tickets")["url"].partition("=")[2]
    call("POST", "/v1/session", body={"ticket": ticket}, headers={"Muster-Session": "new"})
    assert call("POST", "/v1/whatif", body={"add": {"n1": 1}})["queues"]
    call("POST", "/v1/reservations", body={"name": "r", "gpus": 4, "duration": "1h", "users": ["nobody"]})
    call("GET", "/v1/reservations")
    call("DELETE", "/v1/reservations/{reservation}", "r")
    cluster.open_gate()
    cluster.run("wait", running, waiting)
    call_workflow_routes(call, cluster)
    call_reach_routes(call, cluster)
    call("POST", "/v1/nodes/{node}/drain", "n1", {"reason": "test"})
    for path in ("/v1/nodes", "/v1/nodes/{node}", "/v1/events", "/v1/join", "/v1/status", "/openapi.json"):
        call("GET", path, "n1")
    call("POST", "/v1/nodes/{node}/resume", "n1")
    cluster.agents["n2"].stop()
    cluster.await_node("n2", "down")
    for action in ("clear", "lost"):
        call("POST", "/v1/nodes/{node}/" + action, "n2")
    call("DELETE", "/v1/nodes/{node}", "n2")
    token = call("POST", "/v1/tokens", body={"note": "test"})["id"]
    call("GET", "/v1/tokens")
    call("DELETE", "/v1/tokens/{token}", token)
    cluster.config.write_text("health: {reboot: 'true'}")
    call("POST", "/v1/config/reload")
    call("POST", "/v1/reboots", body={"nodes": ["n1"]})
    call("POST", "/v1/nodes/{node}/revoke", "n1")
    call("DELETE", "/v1/join")
    call("POST", "/v1/key/rotate", body={"overlap": "1h"})
    call("PUT", "/v1/secrets/{secret}", "s", {"value": "v"})
    call("GET", "/v1/secrets")
    call("DELETE", "/v1/secrets/{secret}", "s")
    assert call("GET", "/v1/audit")["entries"]
    cluster.reconfigure({"sso": {"issuer": "http://localhost:1", "client_id": "c", "same_name": True}})
    call("GET", "/v1/login")
    # These take a provider or a session, and have tests of their own.
    untried -= {("POST", "/v1/login"), ("GET", "/v1/login/browser"), ("DELETE", "/v1/session")}
    call("GET", "/v1/agent", headers={"Upgrade": "muster-agent/1"})
    assert not untried

    for method, path in [
        ("GET", "/v1/jobs/999"),
        ("PUT", "/v1/jobs"),
        ("GET", "/v2/jobs"),
        ("GET", "/v1/jobs/1/2/output"),
    ]:
        status, answer = cluster.api(method, path)
        conforms(answer, operations["GET", "/v1/jobs"]["responses"]["default"]["content"])
        assert (status, answer["error"]["code"]) == (404, "not_found")


def test_pages_cover_live_and_ended_jobs_once_each(cluster):
    for number in range(1, 12):
        cluster.api("POST", "/v1/jobs", {"command": "true", "hold": True, "name": f"j{number % 2} &="})
    cluster.run("cancel", 2, 3, 4, 9)

    def walk(query):
        found, after = [], "0"
        while after:
            page = cluster.api("GET", f"/v1/jobs?limit=3&after={after}&{query}")[1]
            assert 1 <= len(page["jobs"]) <= 3
            found, after = found + [job["id"] for job in page["jobs"]], page["next"]
        return found

    assert walk("all") == list(range(1, 12))
    assert walk("") == [1, 5, 6, 7, 8, 10, 11]
    assert walk("state=cancelled,failed") == [2, 3, 4, 9]
    assert [job["id"] for job in cluster.json("jobs", "--all", "--name", "j0 &=")] == [2, 4, 6, 8, 10]
    assert cluster.api("GET", "/v1/nodes?limit=1")[1]["next"] == "n1"
    assert cluster.api("GET", "/v1/nodes?limit=1&after=n1")[1]["next"] is None


def test_events_tell_of_each_change(cluster):
    with cluster.request("GET", "/v1/events") as stream:
        events = (json.loads(line[5:]) for line in stream if line.startswith(b"data:"))
        job = cluster.submit(cluster.gate(), "--hold")
        # The last node's joining may still be on its way.
        assert next(event for event in events if "id" in event)["reason"]["code"] == "held"
        cluster.run("release", job)
        assert next(events)["state"] == "running"
        cluster.open_gate()
        assert next(events)["state"] == "completed"
        cluster.run("node", "drain", "n2")
        assert next(events)["state"] == "drained"


def test_a_job_from_the_api_runs_at_home_with_a_basic_environment(cluster):
    job = cluster.api("POST", "/v1/jobs", {"command": 'test "$PWD" = "$HOME" && test -n "$USER" && ls /'})[1]
    assert cluster.ended(job["id"])["state"] == "completed"


def test_bad_requests_are_refused_with_their_cause(cluster):
    for method, path, body, status, cause in [
        ("POST", "/v1/jobs", "{", 400, "JSON"),
        ("POST", "/v1/jobs", "[" * 100_000, 413, "32 levels"),
        ("POST", "/v1/jobs", {"command": "x", "gpu": 1}, 400, "did you mean 'gpus'"),
        ("POST", "/v1/jobs", {"command": "x", "gpus": -1}, 400, "gpus"),
        ("POST", "/v1/jobs", {"command": ["a\0b"]}, 400, "NUL"),
        ("POST", "/v1/jobs", {"command": "x", "gpus": 64}, 422, "2 nodes (8 h100 GPUs"),
        ("POST", "/v1/jobs", {"command": "x", "array": "0-999999999"}, 413, "1000000"),
        ("POST", "/v1/jobs", {"script": "x" * (5 << 20)}, 413, "the limit is"),
        ("GET", "/v1/jobs?limit=0", None, 400, "from 1 to 5000"),
        ("GET", "/v1/jobs?stat=failed", None, 400, "did you mean 'state'"),
        ("GET", "/v1/jobs/abc", None, 400, "not a job id"),
        ("GET", "/v1/nodes/n3", None, 404, "no node 'n3'"),
    ]:
        got, answer = cluster.api(method, path, body)
        assert (got, cause in answer["error"]["message"] + answer["error"]["hint"]) == (status, True), answer
    assert cluster.json("jobs", "--all") == []


@pytest.mark.parametrize(
    "request_bytes, status",
    [
        (b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", b"413"),
        (b"GET /" + b"a" * 300_000, b"413"),
        (b"\x00\x01 not HTTP\r\n\r\n", b"400"),
    ],
    ids=["huge body", "huge head", "junk"],
)
def test_what_is_too_large_is_refused_before_it_is_read(site, request_bytes, status):
    site.start_cluster(0)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(site.socket))
        connection.sendall(request_bytes)
        assert connection.recv(100).split()[1] == status
    site.run("status")
