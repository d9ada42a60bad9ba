"""Webhooks and command hooks, to receivers on loopback."""

import hashlib
import hmac
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from harness import ROOT, eventually


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.calls.append((self.headers["Muster-Signature"], body))
            self.send_response(server.refusals.pop() if server.refusals else 204)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.calls, server.refusals = [], []
    server.url = f"http://127.0.0.1:{server.server_port}/hook"
    threading.Thread(target=server.serve_forever).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_webhook_is_signed_and_repeated_until_it_is_taken(site, receiver):
    receiver.refusals = [302, 500]
    site.start_cluster(1, json.dumps({"alerts": [{"url": receiver.url, "secret": "s3"}]}))
    name = 'a "b" \\ $(c) é\n'
    site.ended(site.submit("true"))
    site.ended(site.submit("exit 3", "--name", name))
    site.run("node", "drain", "n1", "--reason=fans")
    eventually(lambda: len(receiver.calls) == 4)

    for signature, body in receiver.calls:
        fields = dict(part.split("=") for part in signature.split(","))
        assert (
            fields["sha256"] == hmac.new(b"s3", f"{fields['t']}.".encode() + body, hashlib.sha256).hexdigest()
        )
    alerts = [json.loads(body) for _, body in receiver.calls]
    assert alerts[0] == alerts[1] == alerts[2]
    assert [alerts[0][key] for key in ("event", "job", "job_name", "node")] == ["job.failed", "2", name, "n1"]
    assert alerts[3]["event"] == "node.drained" and alerts[3]["text"].endswith(": fans")


def test_a_command_hears_of_jobs_and_nodes_while_another_receiver_is_dead(site):
    events = ["job.started", "job.requeued", "job.completed", "node.down", "node.lost", "node.up"]
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        dead = {
            "url": f"http://127.0.0.1:{deaf.getsockname()[1]}/",
            "secret": "s",
            "timeout": "1h",
            "events": events,
        }
        mail = {
            "command": f'cd {site.folder}; cat >> bodies; echo "$MUSTER_EVENT $MUSTER_TEXT" >> mail',
            "events": events,
        }
        site.start_cluster(2, json.dumps({"alerts": [dead, mail]}))
        job = site.submit(f"echo > up; [ $MUSTER_NODE = n2 ] || {site.gate()}", "--name=$(touch oops)")
        site.await_lines("up")
        site.agents["n1"].kill()
        site.await_node("n1", "down")
        site.run("node", "lost", "n1")
        site.ended(job)
        site.agents["n1"].start()
        lines = site.await_lines("mail", 7)

    assert [line.split()[0] for line in lines] == [
        "job.started",
        "node.down",
        "node.lost",
        "job.requeued",
        "job.started",
        "job.completed",
        "node.up",
    ]
    assert lines[3].startswith(
        "job.requeued job 1 ($(touch oops)) is to run again: node n1 was declared lost"
    )
    assert [json.loads(line)["text"] for line in site.await_lines("bodies")] == [
        line.split(" ", 1)[1] for line in lines
    ]


def test_the_example_hook_sends_the_mail_that_a_job_asks_for(site):
    (site.folder / "sendmail").write_text(f"#!/bin/sh\ncat >> {site.folder}/sent\n")
    (site.folder / "sendmail").chmod(0o755)
    site.env["PATH"] = f"{site.folder}:{site.env['PATH']}"
    hook = {"command": [str(ROOT / "examples/alerts/mail.py")], "events": ["job.started", "job.failed"]}
    site.start_cluster(1, json.dumps({"alerts": [hook]}))
    site.ended(site.sbatch("exit 1"))
    site.sbatch("exit 2", "--mail-type=fail", "--mail-user=ada@example.org\nBcc: bob@example.org")
    sent = site.await_lines("sent", 7)
    assert sent[0].startswith("To: ada@example.org") and not any(line.startswith("Bcc") for line in sent)
    assert sent[1].startswith("Subject: job 2 ") and sent[-1].endswith("exited with code 2")
