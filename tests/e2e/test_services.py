"""Services behind real Traefik, and ports through the relay."""

import http.client
import json
import os
import signal
import socket
import subprocess
import threading
from contextlib import closing, contextmanager

import pytest
import test_gpu_health
from harness import PATIENCE, ROOT, Daemon, eventually, free_port

start = test_gpu_health.start
SERVE = f"echo $$ > $MUSTER_JOB_ID.pid; exec python3 {ROOT}/examples/service/serve.py"
QUICK = {"every": "0.2s", "path": "/health"}


def apply(site, *flags, check=True, **fields):
    service = {"name": "echo", "command": SERVE, "ready": QUICK, "drain": "0s", **fields}
    return site.run("service", "apply", "-", *flags, input=json.dumps(service), check=check)


def service(site):
    return site.api("GET", "/v1/services/echo")[1]


def get(port, path):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()
        except ConnectionError as error:
            return 0, str(error)


@pytest.fixture
def traefik(cluster, conda):
    port = free_port()
    provider = {
        "endpoint": f"http://{cluster.json('status')['address']}/v1/traefik",
        "pollInterval": "0.2s",
        "headers": {"Authorization": f"Bearer {cluster.token('--role=viewer')}"},
    }
    settings = {
        "global": {"checkNewVersion": False, "sendAnonymousUsage": False},
        "entryPoints": {"web": {"address": f"127.0.0.1:{port}"}},
        "providers": {"providersThrottleDuration": "0.1s", "http": provider},
    }
    (cluster.folder / "traefik.yaml").write_text(json.dumps(settings))
    Daemon(
        cluster, "traefik", [conda("workflows") / "traefik", f"--configFile={cluster.folder}/traefik.yaml"]
    )
    return port


@contextmanager
def requests_to(port):
    """One after the other, for as long as it lasts."""
    answers, is_over = [], threading.Event()

    def ask():
        while not is_over.wait(0.005):
            answers.append(get(port, "/echo/hello"))

    eventually(lambda: get(port, "/echo/hello")[0] == 200, "Traefik to route")
    asker = threading.Thread(target=ask)
    asker.start()
    try:
        yield answers
    finally:
        is_over.set()
        asker.join()


def test_traefik_answers_every_request_through_an_update_a_failed_one_and_a_restart(cluster, traefik):
    apply(cluster, "--wait", replicas=2, gpus=1, drain="3s")
    assert {replica["node"] for replica in service(cluster)["replicas"]} == {"n1", "n2"}
    with requests_to(traefik) as answers:
        apply(cluster, "--wait", gpus=2, drain="3s")
        failed = apply(cluster, "--wait", command="exit 7", check=False)
        assert failed.returncode == 1 and "halted" in failed.stdout and "exited with code 7" in failed.stdout
        cluster.server.kill()
        cluster.server.start()
        cluster.await_server()
        cluster.run("service", "rollback", "echo", "--wait")
        eventually(lambda: answers[-1][1].startswith("revision 2"))
    assert [answer for answer in answers if answer[0] != 200] == []
    assert {body for _, body in answers} == {
        f"revision {r} on {n} got /hello\n" for r in (1, 2) for n in ("n1", "n2")
    }

    cluster.run("service", "scale", "echo", "0", "--wait")
    eventually(lambda: get(traefik, "/echo/")[0] == 503)
    cluster.run("service", "delete", "echo")
    eventually(lambda: get(traefik, "/echo/")[0] == 404 and not cluster.json("jobs"))


def test_a_replica_whose_node_has_died_is_replaced(cluster, traefik):
    apply(cluster, "--wait", replicas=2)
    doomed = next(replica for replica in service(cluster)["replicas"] if replica["node"] == "n2")
    pid = int(cluster.await_lines(f"{doomed['job']}.pid")[0])
    eventually(lambda: "n2" in get(traefik, "/echo/")[1])
    cluster.agents["n2"].kill()
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: "n1" in get(traefik, "/echo/")[1])
    with requests_to(traefik) as answers:
        eventually(
            lambda: [each["node"] for each in service(cluster)["replicas"] if each["state"] == "ready"]
            == ["n1"] * 2
        )
    assert {status for status, _ in answers} == {200}
    cluster.agents["n2"].start()
    eventually(lambda: len(service(cluster)["replicas"]) == 2)
    cluster.run("service", "delete", "echo")


def test_the_only_replica_is_replaced_too(cluster):
    apply(cluster, "--wait")
    (only,) = service(cluster)["replicas"]
    cluster.agents[only["node"]].kill()
    eventually(
        lambda: any(
            each["state"] == "ready" and each["node"] != only["node"] for each in service(cluster)["replicas"]
        )
    )
    cluster.agents[only["node"]].start()
    cluster.run("service", "delete", "echo")


def test_it_scales_on_a_metric_of_its_own(cluster):
    (cluster.folder / "metrics").write_text('waiting{model="a"} 5\n')
    rule = {"max": 3, "metric": "waiting", "target": 5, "cooldown": "0.5s"}
    apply(
        cluster,
        "--wait",
        command="exec python3 -m http.server $MUSTER_PORT",
        ready={"every": "0.2s"},
        autoscale=rule,
    )
    eventually(lambda: service(cluster)["load"] == 5)
    assert service(cluster)["wanted"] == 1 and "from 1 to 3" in cluster.refusal(
        "service", "scale", "echo", "4"
    )
    for load, replicas in ((40, 3), (0, 1)):
        (cluster.folder / "metrics").write_text(f"waiting {load}\n")
        eventually(lambda: len(service(cluster)["endpoints"]) == replicas)
    cluster.run("service", "delete", "echo")


def test_it_says_if_its_metric_is_not_there_or_its_update_has_no_room(cluster):
    apply(
        cluster, "--wait", replicas=2, gpus=8, autoscale={"min": 2, "max": 3, "metric": "typo", "target": 5}
    )
    eventually(lambda: "'typo', which is not at /metrics" in service(cluster)["replicas"][0]["remark"])
    apply(cluster, gpus=8)
    assert "with max_unavailable: 1" in service(cluster)["replicas"][-1]["remark"]
    cluster.run("service", "delete", "echo")


def test_it_scales_on_the_load_of_its_gpus(site, start):
    cards = start()
    for card in range(4):
        cards.set(card, busy=95)
    apply(site, gpus=1, autoscale={"max": 2, "target": 60})
    eventually(lambda: len(service(site)["endpoints"]) == 2)
    assert service(site)["load"] == 95
    site.run("service", "delete", "echo")


def test_one_that_is_never_ready_says_why(cluster):
    result = apply(cluster, "--wait", command="sleep 99", ready={"within": "0.5s"}, grace="0s", check=False)
    assert result.returncode == 1 and "was not ready for 500ms: nothing listens on port" in result.stdout
    assert "can't be named" in apply(cluster, name="a`) || Host(`b", check=False).stderr
    cluster.run("service", "delete", "echo")


def test_forward_carries_any_bytes_over_tls_whoever_speaks_first(site):
    site.start_cluster(1, tcp=True)
    echo = """
import os, socket
listener = socket.create_server(("127.0.0.1", int(os.environ["MUSTER_PORT"])))
print(file=open("up", "w"), flush=True)
peer = listener.accept()[0]
peer.sendall(b"hello")
while data := peer.recv(65536):
    peer.sendall(data)
"""
    job = int(site.run("submit", "--ports=1", "--hold", "--", "python3", "-c", echo).stdout)
    with site.popen("forward", job, "--json", env=site.remote(site.token())) as forward:
        assert "is waiting" in forward.stderr.readline()
        site.run("release", job)
        port = json.loads(forward.stdout.readline())["port"]
        site.await_lines("up")
        data = os.urandom(3 << 20)
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as local, local.makefile("rb") as answer:
            assert answer.read(5) == b"hello"
            threading.Thread(target=local.sendall, args=[data]).start()
            assert answer.read(len(data)) == data
        assert forward.wait(PATIENCE) == 0


def test_forward_says_when_nothing_listens(cluster):
    job = cluster.submit(cluster.gate())
    assert "was given no port" in cluster.refusal("forward", job)
    with cluster.popen("forward", job, free_port(), stderr=subprocess.STDOUT) as forward:
        line = next(line for line in forward.stdout if line.startswith("http"))
        assert get(int(line.strip("/\n").rpartition(":")[2]), "/")[0] == 0
        assert "nothing listens on port" in forward.stdout.readline()
        forward.terminate()
