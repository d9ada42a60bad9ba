"""Reaching Kubernetes, and what happens when it, muster or the way between them fails."""

import base64
import json
import ssl
import threading
import urllib.request

import pytest
from harness import PATIENCE, Daemon, eventually, free_port
from kube import CHART, path_of
from postgres import Postgres

ACCOUNT = "system:serviceaccount:muster:muster"


def is_binding(path, pod=""):
    return path.endswith(f"{pod}/binding")


def stall_bindings_after(kube, count):
    """Returns what is set once one is stalled, and what ends that. Those never reach the API server."""
    stalled, over = threading.Event(), threading.Event()

    def meddle(method, path):
        if not is_binding(path) or len(kube.proxy.bindings()) < count or over.is_set():
            return None
        stalled.set()
        over.wait(PATIENCE)
        return False

    kube.proxy.meddle = meddle
    return stalled, over


def test_killed_halfway_through_a_gang_it_binds_the_rest_where_it_had_decided(kube):
    kube.nodes(4)
    site = kube.serve_through_proxy({"kubernetes": {"connections": 1}})
    stalled, over = stall_bindings_after(kube, 2)
    gang = kube.gang("wide", 4, gpus=8)
    assert stalled.wait(PATIENCE)
    decided = [task["node"] for task in site.job(1)["attempts"][0]["tasks"]]
    site.server.kill()
    over.set()
    assert [bool(kube.node_of(pod)) for pod in gang] == [True, True, False, False]

    kube.pod("rival", gpus=8)
    site.server.start()
    assert kube.bound(*gang) == decided
    kube.waits("rival", "job 2")
    assert kube.proxy.bindings() == gang and kube.gpus_used() == 32


def test_if_the_room_has_gone_meanwhile_the_half_that_was_bound_is_taken_back(kube):
    kube.nodes(2)
    site = kube.serve_through_proxy({"kubernetes": {"connections": 1}})
    stalled, over = stall_bindings_after(kube, 1)
    gang = kube.gang("wide", 2, gpus=8)
    assert stalled.wait(PATIENCE)
    site.server.kill()
    over.set()
    kube.pod("theirs", schedulerName="other", nodeName="n2")
    site.server.start()
    kube.evicted(gang[0])
    kube.remove(gang[0])
    assert "n2 has lost the room to another pod" in site.ended(1)["message"]
    kube.waits(gang[1], "needs 2 pods, and has 1")
    assert kube.gpus_used() == 0


def test_a_refused_binding_takes_its_gang_back_and_a_pod_alone_is_tried_again(kube):
    kube.nodes(2)
    site = kube.serve_through_proxy()
    denial = 403, {"message": "denied by policy"}
    kube.proxy.meddle = lambda method, path: denial if is_binding(path, "-1") else None
    gang = kube.gang("pair", 2)
    kube.evicted(gang[0])
    kube.remove(gang[0])
    assert "took the gang back: pod pair-1 could not be bound" in site.ended(1)["message"]
    kube.waits(gang[1], "denied by policy (403)")

    kube.waits(kube.pod("alone-1"), "denied by policy (403); the next try is in")
    kube.proxy.meddle = lambda method, path: None
    kube.bound("alone-1")
    assert kube.job_of("alone-1") == 2 and kube.gpus_used() == 1


@pytest.mark.parametrize("size", [1, 3])
def test_a_pod_deleted_while_it_is_being_bound_leaks_nothing_and_its_namesake_is_a_new_pod(kube, size):
    kube.nodes(1)
    site = kube.serve_through_proxy()
    doomed = [f"g-{size - 1}"]

    def meddle(method, path):
        if doomed and is_binding(path, doomed[0]):
            kube.api.call("DELETE", path_of(doomed[0]))
            kube.pod(doomed.pop(), schedulerName="other")

    kube.proxy.meddle = meddle
    *others, namesake = kube.gang("g", size)
    kube.evicted(*others)
    kube.remove(*others)
    assert site.ended(1)["state"] == "cancelled" and kube.gpus_used() == 0
    assert kube.node_of(namesake) is None and site.json("nodes", "n1")["gpus_allocated"] == 0


def test_a_binding_whose_answer_is_lost_counts_once(kube):
    kube.nodes(2)
    site = kube.serve_through_proxy()
    kube.proxy.loses_answer = is_binding
    gang = kube.gang("pair", 2, gpus=8)
    kube.run(*gang)
    kube.finish(*gang)
    assert site.ended(1)["state"] == "completed" and sorted(kube.proxy.bindings()) == gang


def test_it_lists_in_pages_backs_off_on_429_and_lists_again_on_410(kube):
    kube.nodes(1)
    node = {"apiVersion": "v1", "kind": "Node"}
    many = {
        "apiVersion": "v1",
        "kind": "List",
        "items": [node | {"metadata": {"name": f"x{n}"}} for n in range(500)],
    }
    kube.api.run("kubectl", "create", "-f", "-", input=json.dumps(many))
    site = kube.serve_through_proxy()
    assert len(site.json("nodes")) == 501
    assert sum(path.startswith("/api/v1/nodes?limit=500") for path, _ in kube.proxy.seen) == 2
    kube.bound(kube.pod("missed"))

    site.server.kill()
    gone = {"type": "ERROR", "object": {"kind": "Status", "code": 410}}
    answers = {"/api/v1/pods?watch": (200, gone), "/binding": (429, {})}

    def meddle(method, path):
        key = next((key for key in answers if key in path), None)
        if key and "watch" in key:
            kube.remove("missed")  # Only another list can tell of this.
        return answers.pop(key, None)

    kube.proxy.meddle = meddle
    site.server.start()
    kube.bound(kube.pod("patient"))
    assert not answers and site.ended(1)["state"] == "cancelled" and kube.gpus_used() == 1


def test_an_api_server_that_goes_away_and_comes_back_loses_no_job_and_no_quota(kube):
    kube.nodes(2)
    site = kube.serve({"node_grace": "1s"})
    kube.run(kube.pod("stays", gpus=8), kube.pod("ends", gpus=8))
    gang = kube.gang("next", 2, gpus=4)
    kube.waits(gang[0], "job 3")

    kube.api.server.kill()
    try:
        eventually(lambda: "cannot read" in kube.status()["trouble"])
        site.await_node("n1", "down")
        assert [job["state"] for job in site.json("jobs")] == ["running", "running", "pending"]
    finally:
        kube.api.server.start()
        kube.api.await_ready()
    kube.finish("ends")
    assert kube.bound(*gang) == [kube.node_of("ends")] * 2
    assert [job["state"] for job in site.json("jobs", "--all")] == ["running", "completed", "running"]
    assert kube.gpus_used() == 16


def test_a_standby_takes_over_in_the_middle_of_a_gang(kube):
    kube.nodes(3)
    with Postgres() as postgres:
        config = {"database": postgres.url, "kubernetes": {"connections": 1}}
        site = kube.serve_through_proxy(config)
        standby = kube.start(config, name="standby", server=kube.proxy.url)
        eventually(lambda: "standing by" in standby.log.read_text())
        kube.bound(kube.pod("before", gpus=8))
        stalled, over = stall_bindings_after(kube, 2)
        gang = kube.gang("pair", 2, gpus=8)
        assert stalled.wait(PATIENCE)
        site.server.kill()
        over.set()
        kube.finish("before")

        kube.bound(*gang, kube.pod("after", gpus=8))
        assert kube.proxy.bindings() == ["before", *gang, "after"]
        site.socket = site.folder / "standby/muster.sock"
        assert [site.job(job)["state"] for job in (1, 2, 3)] == ["completed", "running", "running"]
        assert standby.stop() == 0


def test_a_client_certificate_and_an_authority_given_in_place_will_do(kube):
    signed = ["-CA", "clients.crt", "-CAkey", "clients.key", "-addext", "basicConstraints=CA:FALSE"]
    certificate, key = kube.api.make_certificate("own", f"/CN={ACCOUNT}", *signed)

    def data(path):
        return base64.b64encode(path.read_bytes()).decode()

    kube.nodes(1)
    user = {"client-certificate-data": data(certificate), "client-key": str(key)}
    kube.serve(
        user=user, **{"certificate-authority": "", "certificate-authority-data": data(kube.api.authority)}
    )
    kube.bound(kube.pod("p"))


@pytest.mark.parametrize("how", ["tokenFile", "exec"])
def test_a_token_that_is_refused_is_fetched_anew(kube, site, how):
    token = site.folder / "token"
    token.write_text("stale\n")
    plugin = site.folder / "plugin"
    plugin.write_text(
        '#!/bin/sh\necho "$KUBERNETES_EXEC_INFO $1 $WHO" > "$HOME/asked"\n'
        'printf \'{"kind": "ExecCredential", "status": {"token": "%s"}}\' "$(cat "$HOME/token")"\n'
    )
    plugin.chmod(0o755)
    program = {"command": "./plugin", "args": ["get"], "env": [{"name": "WHO", "value": "us"}]}
    kube.nodes(1)
    site.server = kube.start(user={how: "token" if how == "tokenFile" else program})
    eventually(lambda: "Unauthorized (401)" in kube.status()["trouble"])
    token.write_text(kube.api.token + "\n")
    kube.bound(kube.pod("p"))
    assert how != "exec" or '"interactive":false}} get us' in (site.folder / "asked").read_text()


def test_a_server_that_is_not_the_one_named_is_not_trusted(kube):
    for number, (cluster, words) in enumerate(
        [
            ({"certificate-authority": str(kube.api.folder / "clients.crt")}, "not to be trusted"),
            ({"tls-server-name": "other.example.org"}, "hostname mismatch"),
        ]
    ):
        server = kube.start(name=f"server{number}", **cluster)
        eventually(lambda: words in server.log.read_text())


def test_a_faulty_kubeconfig_is_refused_before_anything_is_made(kube, site):
    def refusal(user, **cluster):
        file = kube.api.write_kubeconfig(site.folder / "kubeconfig", user, **cluster)
        return site.refusal("server", "--state", site.folder / "never", "--kubeconfig", file)

    assert "nowhere" in refusal({"tokenFile": "nowhere"})
    assert "client-key-data is not base64" in refusal({"client-key-data": "?"})
    assert "auth-provider" in refusal({"auth-provider": {"name": "oidc"}})
    assert "not one in PEM" in refusal({}, **{"certificate-authority": "kubeconfig"})
    assert "this is no pod" in site.refusal("server", "--state", site.folder / "never", "--in-cluster")
    assert not (site.folder / "never").exists()


def test_the_chart_passes_lint_and_applies_in_each_form(api_server):
    assert "0 chart(s) failed" in api_server.run("helm", "lint", "--strict", CHART)
    shared = {"config": {"database": "postgresql://muster@db/muster"}, "databasePassword": {"secret": "db"}}
    api_server.install(replicas=2, tolerations=[{"operator": "Exists"}], **shared)
    with pytest.raises(AssertionError, match="need config.database"):
        api_server.install(replicas=2)
    api_server.install()
    for right in ("delete pods", "create pods", "get secrets", "patch nodes", "get configmaps"):
        with pytest.raises(AssertionError, match="^no"):
            api_server.run("kubectl", "auth", "can-i", *right.split(), "--as", ACCOUNT)


@pytest.mark.root
@pytest.mark.namespaces
def test_the_charts_own_command_runs_from_inside_and_follows_its_config_map(kube, site):
    kube.api.install(config={"queues": [{"name": "default", "limit": {"gpus": 1}}]})
    deployment = kube.api.call("GET", "/apis/apps/v1/namespaces/muster/deployments/muster")
    container = deployment["spec"]["template"]["spec"]["containers"][0]
    port = free_port()
    local = {"--state": site.folder / "server", "--listen": f"127.0.0.1:{port}"}
    arguments = [
        f"{flag}={local[flag]}" if (flag := word.split("=")[0]) in local else word
        for word in container["args"]
    ]
    account = site.folder / "run/secrets/kubernetes.io/serviceaccount"
    account.mkdir(parents=True)
    for name, text in {
        "token": kube.api.token,
        "namespace": "muster",
        "ca.crt": kube.api.authority.read_text(),
    }.items():
        (account / name).write_text(text)
    inside = ["unshare", "--mount", "sh", "-c", f'mount --bind {site.folder}/run /var/run && exec "$0" "$@"']
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(kube.api.port)}
    kube.nodes(1)
    site.server = Daemon(site, "server", [*inside, site.binary, *arguments], env)
    kube.bound(kube.pod("first"))
    kube.waits(kube.pod("second"), "limited to 1 GPU")
    probe = container["readinessProbe"]["httpGet"]
    as_a_kubelet = urllib.request.HTTPSHandler(context=ssl._create_unverified_context())
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), as_a_kubelet)
    with opener.open(f"{probe['scheme'].lower()}://127.0.0.1:{port}{probe['path']}") as answer:
        assert answer.status == 200

    kube.api.install(config={"queues": [{"name": "default", "limt": {"gpus": 2}}]})
    eventually(lambda: "unknown key 'limt'" in kube.events("muster/muster"))
    assert kube.node_of("second") is None
    kube.api.install()
    kube.bound("second")
