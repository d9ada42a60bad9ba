"""Clients that are too many, too fast, too slow or too clever."""

import json
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from conftest import BUILD
from harness import eventually


def dial(site, source="127.0.0.1"):
    site.address = site.address or site.json("status")["address"]
    host, port = site.address.split(":")
    return socket.create_connection((host, int(port)), timeout=60, source_address=(source, 0))


@pytest.mark.root
def test_a_user_beyond_the_rate_is_refused_and_slows_nobody_else(site):
    site.start_cluster(0, "request_rate: 2")
    hasty, other = site.token("--user=nobody"), site.token("--user=games")
    answers = [site.over_tcp(hasty, "GET", "/v1/status") for _ in range(100)]
    assert [status for status, _ in answers[:20]] == [200] * 20
    assert "beyond the limit of 2 requests a second" in next(
        str(body) for status, body in answers if status == 429
    )
    assert site.over_tcp(other, "GET", "/v1/status")[0] == 200
    site.run("jobs", user="nobody")  # A command waits for its turn.


def test_one_peer_cannot_take_all_connections_by_any_number_of_loopback_addresses(site):
    site.start_server(prefix=["prlimit", "--nofile=128"])
    site.await_server()
    token = site.token()
    with ExitStack() as held:
        connections = [held.enter_context(dial(site, f"127.0.0.{number}")) for number in range(1, 101)]
        assert connections[-1].recv(1) == b""
        site.run("jobs")
    eventually(lambda: site.run("jobs", env=site.remote(token), check=False).returncode == 0)


@pytest.mark.root
def test_one_user_cannot_take_all_of_the_servers_descriptors_through_a_node(site):
    site.start_server(prefix=["prlimit", "--nofile=256"])
    site.await_server()
    site.start_agent("n1")
    on_node = {"MUSTER_SERVER": f"unix:{site.folder}/n1/muster.sock"}
    with ExitStack() as held:
        connections = [held.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(20)]
        for connection in connections:
            connection.settimeout(60)
            connection.connect(f"{site.folder}/n1/muster.sock")
        assert connections[-1].recv(1) == b""
        site.run("jobs", user="games", env=on_node)


def test_stalled_clients_hold_up_nobody_and_cannot_fill_the_servers_memory(site):
    site.start_cluster(1)
    remote = site.remote(site.token())
    large = b"POST /v1/jobs HTTP/1.1\r\nContent-Length: 8000000\r\n\r\n" + b" " * 100_000
    with ExitStack() as held:
        connections = [held.enter_context(dial(site, "127.0.0.2")) for _ in range(22)]
        for connection, start in zip(connections, [b"\x16\x03", b"GET /v1/jo", *[large] * 20]):
            connection.sendall(start)
            connection.setblocking(False)

        def refusals():
            count = 0
            for connection in connections:
                try:
                    count += b"too many large requests" in connection.recv(1000, socket.MSG_PEEK)
                except BlockingIOError:
                    pass
            return count

        eventually(lambda: refusals() == 4)
        assert site.output_of("echo small", env=remote) == "small\n"
        assert site.output_of("echo ${#BIG}", env={"BIG": "x" * 100_000}) == "100000\n"


def test_no_name_or_message_can_drive_a_terminal(cluster):
    evil = "a\x1b]0;x\x07\x9b2J\rb"
    flags = [f"--{field}={evil}" for field in ("name", "comment", "project")]
    cluster.ended(cluster.submit(f"printf '{evil}'; exit 1", *flags))
    held = cluster.submit("true", "--hold", f"--notes={evil}={evil}", *flags)
    cluster.run("node", "drain", "n2", f"--reason={evil}")
    cluster.token(f"--note={evil}")
    for command in (
        *(
            ["jobs", "--all"],
            ["show", 1],
            ["show", held],
            ["nodes"],
            ["nodes", "n2"],
            ["token", "list"],
        ),
        *(["jobs", "--json"], ["audit"], ["audit", "export"], ["submit", f"--queue={evil}", "true"]),
        *(
            ["squeue", "-o%j %k %a"],
            ["sacct", "-Pojobname,comment"],
            ["sinfo", "-R"],
            ["sbatch", f"-p{evil}", "--wrap=true"],
        ),
        *(["scontrol", "show", "job"], ["scontrol", "show", "node"]),
    ):
        result = cluster.run(*command, check=False, text=False)
        shown = (result.stdout + result.stderr).decode()
        assert "2J" in shown and not set(shown) & set("\x1b\x07\x9b\r"), command
    assert json.loads(cluster.run("show", 1, "--json").stdout)["name"] == evil


def test_a_full_server_puts_submissions_off_and_goes_on_with_all_else(site):
    site.start_cluster(1, "max_jobs: 2")
    spec, key = {"command": ["true"], "hold": True}, {"Idempotency-Key": "first"}
    first = site.api("POST", "/v1/jobs", spec, key)[1]["id"]
    second = site.submit("true", "--hold")
    with site.request("POST", "/v1/jobs", spec) as refused:
        assert (refused.status, refused.getheader("Retry-After")) == (503, "5")
        assert "max_jobs" in json.load(refused)["error"]["message"]
    assert site.json("status")["why_full"] == "it holds 2 jobs (`max_jobs`)"
    assert site.api("POST", "/v1/jobs", spec, key)[1]["id"] == first

    with site.popen("submit", "--hold", "true") as patient:
        eventually(lambda: len(site.audit("--refused")) > 1, "the command to be put off")
        site.run("release", first)
        third, said = patient.communicate(timeout=60)
    assert said == "muster: the server is full: it holds 2 jobs (`max_jobs`); trying on\n"
    assert site.server.log.read_text().count("putting submissions off") == 1
    with site.request("GET", "/metrics") as metrics:
        assert re.search(r"^muster_submissions_put_off_total [1-9]", metrics.read().decode(), re.MULTILINE)
    assert [job["id"] for job in site.json("jobs")] == [second, int(third)]
    assert [job["id"] for job in site.json("jobs", "--limit=1")] == [second]
    site.run("cancel", second)
    assert "Full" not in site.run("status").stdout


def test_a_key_is_known_among_thousands_in_any_order_and_after_a_restart(site):
    site.start_cluster(0, "nodes: [{names: n1, cpus: 1, memory: 1G}]")
    keys = [f"{number:05}" for number in range(1100)] + ["00500b", "~", "!"]

    def submit(key):
        return site.api("POST", "/v1/jobs", {"command": ["true"], "hold": True}, {"Idempotency-Key": key})[1][
            "id"
        ]

    with ThreadPoolExecutor(8) as pool:
        ids = dict(zip(keys, pool.map(submit, keys)))
    assert len(set(ids.values())) == len(keys)
    for _ in range(2):
        assert all(submit(key) == ids[key] for key in keys[::50] + keys[-5:])
        site.server.stop()
        site.server.start()
        site.await_server()


def test_a_full_server_still_knows_a_pipeline_that_it_has_taken(site):
    site.start_cluster(1, "max_jobs: 1")
    pipeline = {"name": "p", "jobs": [{"name": "a", "command": ["true"], "hold": True}]}
    answers = [site.api("POST", "/v1/pipelines", pipeline, {"Idempotency-Key": key}) for key in "aab"]
    assert [status for status, _ in answers] == [201, 201, 503], answers


def test_a_server_that_is_short_of_memory_takes_no_more_jobs(site):
    site.start_cluster(1, "max_memory: 1M")
    status, answer = site.api("POST", "/v1/jobs", {"command": ["true"]})
    assert status == 503 and "more than 1M of memory" in answer["error"]["message"]
    site.reconfigure({})
    assert site.output_of("echo taken") == "taken\n"
    site.config.write_text("max_jobs: 0")
    assert "max_jobs: it must be more than 0" in site.refusal("config", "check", site.config)


def test_nodes_may_outnumber_the_connections_that_one_address_is_allowed(site):
    site.start_server(prefix=["prlimit", "--nofile=128"])
    join = site.await_server()
    command = [BUILD / "bench_load", f"http://{join['server']}", "60", "1m"]
    environment = {**site.env, "MUSTER_JOIN_TOKEN": join["token"]}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as nodes:
        try:
            assert nodes.stdout.readline() == "60 nodes have joined\n"
            assert site.ended(site.submit("true", "--gpus=480"))["state"] == "completed"
        finally:
            nodes.kill()
