"""The site's policy engine."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Engine(BaseHTTPRequestHandler):
    """A job's comment is the answer that it gets."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        self.server.asked.append((self.headers["Authorization"], asked))
        if asked["job"]["comment"] == "hang":
            self.server.is_hanging.set()
            self.server.may_answer.wait(60)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write((asked["job"]["comment"] or '{"result": true}').encode())


@pytest.fixture
def engine():
    with ThreadingHTTPServer(("127.0.0.1", 0), Engine) as server:
        server.asked, server.is_hanging, server.may_answer = [], threading.Event(), threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.config = {"url": f"http://127.0.0.1:{server.server_port}/v1/data/muster", "token": "t0ken"}
        yield server
        server.may_answer.set()
        server.shutdown()


def test_the_engine_judges_submissions_and_changes_without_seeing_variables(site, engine):
    rule = {"name": "usual", "defaults": {"project": "general"}}
    site.start_cluster(
        1, json.dumps({"admission": {"rules": [rule], "webhook": {**engine.config, "on_failure": "deny"}}})
    )
    job = site.submit("echo hi", "--hold", "--gpus=2", "--env=PASSWORD=hunter2")
    credential, asked = engine.asked[0]
    assert (credential, asked["action"], asked["user"]) == (
        "Bearer t0ken",
        "submitJob",
        site.job(job)["user"],
    )
    assert (asked["job"]["queue"], asked["job"]["project"], asked["job"]["groups"][0]["gpus"]) == (
        "default",
        "general",
        2,
    )
    assert "hunter2" not in json.dumps(asked)

    denial = '--comment={"result": {"allow": false, "message": "not on Fridays\\u001b[2J"}}'
    for command in (["submit", denial, "true"], ["sbatch", denial, "--wrap=true"], ["update", job, denial]):
        refusal = site.refusal(*command)
        assert "not on Fridays" in refusal and "\x1b" not in refusal
    site.submit("true", '--comment={"allow": true}')
    assert site.job(job)["comment"] == "" and len(site.json("jobs", "--all")) == 2


@pytest.mark.parametrize("answer", ["hang", "{}", "<html>"])
def test_without_a_verdict_the_sites_choice_holds(site, engine, answer):
    def config(on_failure):
        return {"admission": {"webhook": {**engine.config, "timeout": "1s", "on_failure": on_failure}}}

    site.start_cluster(1, json.dumps(config("deny")))
    assert "gave no verdict" in site.refusal("submit", f"--comment={answer}", "true")
    site.reconfigure(config("allow"))
    site.submit("true", f"--comment={answer}")
    assert len(site.audit("--action=skipPolicyEngine")) == 1


def test_an_engine_that_is_slow_for_one_job_holds_up_no_other(site, engine):
    site.start_cluster(
        1, json.dumps({"admission": {"webhook": {**engine.config, "timeout": "30s", "on_failure": "deny"}}})
    )
    with site.popen("submit", "--comment=hang", "true") as slow:
        assert engine.is_hanging.wait(60)
        assert site.output_of("echo fine") == "fine\n" and slow.poll() is None
        engine.may_answer.set()
