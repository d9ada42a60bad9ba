"""A server and three agents, each in a network namespace of its own, on one bridge."""

import http.client
import json
import ssl
import subprocess

import pytest
from harness import ROOT
from lan import Lan


@pytest.fixture
def hosts():
    with Lan({"head": 1, "n1": 11, "n2": 12, "n3": 13}) as lan:
        yield lan.inside


@pytest.fixture
def lan(hosts, site):
    site.start_server(listen="10.77.0.1:7420", prefix=hosts["head"])
    site.await_server()
    return site


@pytest.mark.namespaces
def test_a_gang_connects_across_three_hosts_and_ends_as_a_unit(lan, hosts):
    for name in ("n1", "n2", "n3"):
        lan.start_agent(name, "--gpus=h100:8", prefix=hosts[name], tcp=True)

    output = lan.run("run", "-f", ROOT / "examples/gang.yaml", "--gpus=24", "--nodes=3").stdout
    assert lan.job(1)["attempts"][0]["master_addr"] == "10.77.0.11"
    assert "rank 1 called from 10.77.0.12" in output and "rank 2 called from 10.77.0.13" in output

    line = f"echo >> up; if [ $MUSTER_NODE_RANK = 1 ]; then {lan.gate('fail')}; exit 9; fi; {lan.gate()}"
    job = lan.submit(line, "--gpus=24")
    lan.await_lines("up", 3)
    assert [node["gpus_allocated"] for node in lan.json("nodes")] == [8, 8, 8]
    lan.open_gate("fail")
    ended = lan.ended(job)
    assert ended["message"] == "rank 1 on n2: exited with code 9"
    assert [task["signal"] for task in ended["attempts"][0]["tasks"]] == ["TERM", None, "TERM"]
    assert [node["gpus_allocated"] for node in lan.json("nodes")] == [0, 0, 0]


@pytest.mark.namespaces
def test_a_node_beside_the_server_can_lead_a_gang(lan, hosts):
    lan.start_agent("head", "--gpus=h100:8", prefix=hosts["head"])
    lan.start_agent("n1", "--gpus=h100:8", prefix=hosts["n1"], tcp=True)
    assert (
        "rank 1 called from 10.77.0.11"
        in lan.run("run", "-f", ROOT / "examples/gang.yaml", "--gpus=16").stdout
    )


@pytest.mark.namespaces
def test_a_wrong_token_a_wrong_server_and_plain_text_are_refused(lan, hosts):
    kind, secret, pin = lan.json("node", "join-command")["token"].split("-")
    user_token = lan.run("token", "create").stdout.strip()
    for token, cause in [
        (f"{kind}-{'0' * 32}-{pin}", "the join token is wrong"),
        (f"{kind}-{secret}-{'0' * 64}", "certificate is not the one that the token pins"),
        (f"{kind}-{secret}", "copied whole"),
        (user_token, "needs the join token"),
    ]:
        joining = ["agent", "--state", lan.folder / "n1", "--server", "10.77.0.1", "--token", token]
        assert cause in lan.refusal(*joining, prefix=hosts["n1"])
    assert lan.json("nodes") == []

    remote = {"MUSTER_SERVER": "10.77.0.1", "MUSTER_TOKEN": user_token}
    assert lan.json("status", prefix=hosts["n1"], env=remote)["admin"]
    assert "only for agents" in lan.refusal(
        "jobs", prefix=hosts["n1"], env={**remote, "MUSTER_TOKEN": f"{kind}-{secret}-{pin}"}
    )
    curl = [
        "curl",
        "-s",
        "--noproxy",
        "*",
        "-H",
        f"Authorization: Bearer {user_token}",
        "http://10.77.0.1:7420/v1/jobs",
    ]
    answer = json.loads(subprocess.check_output([*hosts["n1"], *curl]))
    assert answer["error"]["hint"] == "use https://"


def test_tcp_needs_a_token_even_on_loopback(cluster):
    address = cluster.json("status")["address"]
    token = cluster.run("token", "create").stdout.strip()
    any_certificate = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    any_certificate.check_hostname = False
    any_certificate.verify_mode = ssl.CERT_NONE
    for connection in (
        http.client.HTTPConnection(address),
        http.client.HTTPSConnection(address, context=any_certificate),
    ):
        for headers, status in [
            ({}, 401),
            ({"Authorization": "Bearer x"}, 401),
            ({"Authorization": f"Bearer {token}"}, 200),
        ]:
            connection.request("GET", "/v1/jobs", headers=headers)
            response = connection.getresponse()
            assert (response.status, bool(response.read())) == (status, True)
        connection.close()


def test_an_agent_remembers_its_cluster_and_keeps_its_name(site):
    site.start_cluster(1, tcp=True)
    joining = ["agent", "--name=n1", "--state", site.folder / "twin", "--server", site.env["MUSTER_SERVER"]]
    assert "another agent is connected as node n1" in site.refusal(*joining)

    agent = site.agents["n1"]
    agent.stop()
    site.await_node("n1", "down")
    agent.command = agent.command[: agent.command.index("--server")]
    agent.start()
    site.await_node("n1", "idle")
