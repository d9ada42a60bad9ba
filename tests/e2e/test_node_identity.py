"""Agents' credentials, and the server's certificates."""

import json
import socket
import struct
import subprocess

import pytest
from harness import eventually


def membership(site, node):
    return json.loads((site.folder / node / "agent.json").read_text())


def enrolled(site, node):
    return eventually(lambda: "token" not in membership(site, node) and membership(site, node))


def joining(site, name, token):
    server = site.json("status")["address"]
    return ["agent", "--state", site.folder / name, "--name", name, "--server", server, "--token", token]


def greet(site, headers, hello):
    """Speaks as an agent would, and returns the server's first message."""
    host, port = site.json("status")["address"].split(":")
    lines = "".join(f"{key}: {value}\r\n" for key, value in {"Upgrade": "muster-agent/1", **headers}.items())
    with socket.create_connection((host, int(port))) as connection, connection.makefile("rb") as answer:
        connection.sendall(f"GET /v1/agent HTTP/1.1\r\n{lines}\r\n".encode())
        status = answer.readline().split()[1]
        while answer.readline().strip():
            pass
        if status != b"101":
            return {"status": int(status)}
        frame = json.dumps({"hello": hello}).encode()
        connection.sendall(struct.pack(">I", len(frame)) + frame)
        return json.loads(answer.read(struct.unpack(">I", answer.read(4))[0]))


def test_an_agent_speaks_only_for_its_own_node(site):
    site.start_cluster(2, tcp=True)
    first, second = enrolled(site, "n1"), enrolled(site, "n2")
    assert first["secret"].encode() not in b"".join(
        path.read_bytes() for path in site.folder.glob("server/*.db*")
    )
    as_second = {"node": "n2", "report": {"agent_id": second["id"]}}
    assert "can't speak for" in str(greet(site, {"Muster-Node": f"n1 {first['secret']}"}, as_second))
    assert greet(site, {"Muster-Node": f"n2 {first['secret']}"}, as_second) == {"status": 401}
    assert greet(site, {"Muster-Node": f"n3 {first['secret']}"}, {"node": "n3"}) == {"status": 401}
    join = {"Authorization": "Bearer " + site.json("node", "join-command")["token"]}
    assert "another agent is connected" in str(greet(site, join, as_second))
    assert site.over_tcp(None, "GET", "/v1/jobs", headers={"Muster-Node": f"n1 {first['secret']}"})[0] == 401
    assert [node["state"] for node in site.json("nodes")] == ["idle", "idle"]


def test_a_revoked_agent_is_cut_off_until_it_is_resumed_and_joins_anew(site):
    site.start_cluster(2, tcp=True)
    enrolled(site, "n1")
    job = site.submit(f"echo $MUSTER_NODE >> ran; {site.gate()}")
    assert site.await_lines("ran") == ["n1"]
    site.run("node", "revoke", "n1")
    assert site.await_lines("ran", 2) == ["n1", "n2"]
    agent = site.agents["n1"]
    eventually(lambda: "revoked or removed" in agent.log.read_text())

    agent.stop()
    site.server.kill()
    site.server.start()
    fresh = site.await_server()["token"]
    assert "has been revoked" in site.refusal(*joining(site, "n1", fresh))
    site.run("node", "resume", "n1")
    agent.start()
    site.await_node("n1", "idle")
    site.open_gate()
    assert site.ended(job)["state"] == "completed"


def test_join_tokens_expire_and_can_be_revoked_while_those_who_joined_stay(site):
    site.start_cluster(1, tcp=True)
    enrolled(site, "n1")
    brief = site.json("node", "join-command", "--expires=1s")["token"]
    eventually(lambda: site.over_tcp(brief, "GET", "/v1/agent")[0] == 401)
    assert "the join token expired" in site.refusal(*joining(site, "n2", brief))
    kind, secret, pin = brief.split("-")
    assert "is wrong" in site.refusal(*joining(site, "n2", f"{kind}-9{secret}-{pin}"))

    earlier = site.json("node", "join-command")["token"]
    site.run("node", "join-command", "--revoke-earlier")
    assert "has been revoked" in site.refusal(*joining(site, "n2", earlier))
    site.agents["n1"].stop()
    site.await_node("n1", "down")
    site.agents["n1"].start()  # With its old token, as a unit file would have it.
    site.await_node("n1", "idle")


def test_the_servers_key_is_rotated_under_running_jobs(site):
    site.start_cluster(2, tcp=True)
    old = site.remote(site.token())
    job = site.submit(f"echo >> up; {site.gate()}", "--gpus=16")
    site.await_lines("up", 2)
    site.agents["n2"].stop()

    pin = site.json("key", "rotate")["pin"]
    site.server.kill()
    site.server.start()
    site.await_server()
    site.agents["n2"].start()
    site.run("jobs", env=old)
    eventually(lambda: all(membership(site, node)["pins"][-1] == pin for node in ("n1", "n2")))

    pin = site.json("key", "rotate", "--overlap=0s")["pin"]
    eventually(lambda: all(membership(site, node)["pins"][-1] == pin for node in ("n1", "n2")))
    assert "not the one that the token pins" in site.refusal("jobs", env=old)
    site.run("jobs", env=site.remote(old["MUSTER_TOKEN"][:-64] + pin))
    for daemon in (site.server, site.agents["n1"]):
        daemon.kill()
        daemon.start()
    site.await_server()
    site.open_gate()
    ended = site.ended(job)
    assert (ended["state"], len(ended["attempts"])) == ("completed", 1)


def make_certificate(folder, name):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=head -days 1"
    files = ["-out", folder / f"{name}.pem", "-keyout", folder / f"{name}.key"]
    subprocess.run(
        [*command.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files], check=True, capture_output=True
    )
    return {"certificate": str(folder / f"{name}.pem"), "key": str(folder / f"{name}.key")}


def test_a_sites_certificate_serves_other_clients_and_is_replaced_by_a_reload(site):
    first, second = make_certificate(site.folder, "first"), make_certificate(site.folder, "second")
    site.start_cluster(1, json.dumps({"tls": first}), tcp=True)
    url = f"https://{site.json('status')['address']}/v1/status"

    def is_trusted(files):
        return (
            subprocess.run(["curl", "-s", "--noproxy", "*", "--cacert", files["certificate"], url]).returncode
            == 0
        )

    assert is_trusted(first) and not is_trusted(second)
    site.config.write_text(json.dumps({"tls": {**first, "key": second["key"]}}))
    assert "the key is not the certificate's" in site.refusal("config", "reload")
    site.reconfigure({"tls": second})
    assert is_trusted(second) and not is_trusted(first)
    assert site.output_of("echo fine", env=site.remote(site.token())) == "fine\n"


@pytest.mark.root
def test_a_node_cannot_put_a_user_in_a_group_that_is_not_theirs(site):
    site.start_cluster(1, tcp=True)
    on_node = {"MUSTER_SERVER": f"unix:{site.folder}/n1/muster.sock"}
    in_disk = ["setpriv", "--reuid=nobody", "--regid=disk", "--clear-groups"]
    assert "not for nobody in group 6" in site.refusal("submit", "true", prefix=in_disk, env=on_node)
