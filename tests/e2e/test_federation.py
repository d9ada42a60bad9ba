"""Clusters that take each other's jobs."""

import json
import signal

import pytest
from harness import eventually, stopped


def send(site, where, line, *flags):
    return site.run(
        "submit", f"--cluster={where}", "--gpus=8", *flags, "--", "bash", "-c", line
    ).stdout.strip()


def test_jobs_go_to_the_earliest_start_and_are_followed_from_home(federation):
    home, gate = federation.home, federation.home.gate()
    first = [send(home, "auto", f"echo in $PWD; {gate}", f"--time={hours}h") for hours in (3, 2, 1)]
    assert first == ["1", "east:1", "west:1"]
    asking = ["submit", "--cluster=auto", "--dry-run", "--json", "--gpus=8", "--time=1h", "--", "true"]
    bids = json.loads(home.run(*asking).stdout)
    assert [(bid["cluster"], bid["cost"]) for bid in bids] == [("west", 16), ("east", 24), ("home", None)]
    assert bids[0]["wait"].startswith(("1h", "59m", "58m"))
    assert [send(home, "auto", "echo ran", "--time=3h") for _ in range(3)] == ["west:2", "east:2", "2"]
    cheap = ["--time=1h", "--deadline=9h", "--optimize=cost"]
    assert send(home, "auto", "true", *cheap) == "west:3"

    assert {line.split()[0] for line in home.words("jobs", "--cluster=all")[1:]} == {
        *("1", "2", "east:1", "east:2", "west:1", "west:2", "west:3")
    }
    assert "Job east:2" in home.run("why", "east:2").stdout
    eventually(lambda: home.run("logs", "west:1").stdout == f"in {home.folder}\n")
    home.run("cancel", "--grace=0s", "east:1", "west:1")
    assert federation.peers["east"].ended(1)["state"] == "cancelled"
    assert home.job(1)["state"] == "running"
    home.run("wait", "east:2", "west:2,3")
    assert home.run("run", "--cluster=east", "--", "echo", "far").stdout == "far\n"
    assert "no cluster takes the job" in home.refusal("submit", "--cluster=auto", "--gpus=99", "--", "true")
    assert "east" in home.refusal("show", "eats:1")


def test_code_goes_along_to_whichever_cluster_is_best(federation):
    home = federation.home
    home.submit(home.gate(), "--gpus=8")
    (home.folder / "code").mkdir()
    (home.folder / "code/words").write_text("shipped\n")
    assert send(home, "auto", "cat words", "--workdir=code") == "east:1"
    assert home.run("logs", "--follow", "east:1").stdout == "shipped\n"
    assert "not a job of this cluster" in home.refusal("requeue", "east:1")


@pytest.mark.parametrize("lost", ["request", "answer"])
def test_a_cut_in_the_middle_of_a_submission_loses_and_duplicates_nothing(federation, lost):
    home = federation.home
    home.submit(home.gate(), "--gpus=8")
    federation.links["east"].cut_at(lost)
    job = {"name": "precious", "gpus": 8, "command": ["bash", "-c", f"echo >> {home.folder}/ran"]}

    def submit():
        return home.api("POST", "/v1/jobs", job, {"Muster-Cluster": "auto", "Idempotency-Key": "once"})

    status, answer = submit()
    assert status == 503 and "has not confirmed" in answer["error"]["message"]
    assert federation.having("precious") == ([] if lost == "request" else ["east"])
    assert send(home, "auto", "true") == "west:1"

    home.server.kill()
    home.server.start()
    home.await_server()
    assert submit()[0] == 503
    assert "yet to confirm the job 'precious'" in home.run("clusters").stdout
    federation.mend("east")
    assert (submit()[1]["cluster"], submit()[1]["id"]) == ("east", 1)
    assert federation.peers["east"].ended(1)["state"] == "completed"
    assert federation.having("precious") == ["east"]
    assert len(home.await_lines("ran")) == 1


def test_a_job_that_is_withdrawn_is_not_sent_again(federation):
    home = federation.home
    federation.links["east"].cut_at("request")
    job = {"name": "unwanted", "command": ["true"]}
    assert home.api("POST", "/v1/jobs", job, {"Muster-Cluster": "east"})[0] == 503
    assert [each["name"] for each in home.json("cluster", "withdraw", "east")] == ["unwanted"]
    eventually(lambda: not federation.clusters()["east"]["undelivered"])
    federation.mend("east")
    assert federation.having("unwanted") == []


def test_a_peer_that_hangs_delays_nothing_else(federation):
    home, east = federation.home, federation.peers["east"].server
    stopped(east)
    try:
        modest = ("--cpus=1", "--memory=1G")  # So that home has room for both, whichever comes first.
        with home.popen(
            "submit", "--cluster=auto", "--gpus=8", *modest, "--time=1h", "sleep", "600"
        ) as asking:
            assert home.output_of("echo here") == "here\n"
            assert asking.wait(60) == 0
        assert "no answer" in federation.clusters()["east"]["trouble"]
        assert send(home, "auto", "true") == "west:1"
        listing = home.run("jobs", "--cluster=all", "--all")
        assert "west:1" in listing.stdout and "the jobs of east are left out" in listing.stderr
    finally:
        east.process.send_signal(signal.SIGCONT)
    federation.mend("east")
    assert federation.peers["east"].json("jobs", "--all") == []


@pytest.mark.root
def test_each_cluster_names_whom_it_trusts_and_keeps_its_own_rules(federation):
    home, east = federation.home, federation.peers["east"]
    assert "is not trusted" in home.refusal("submit", "--cluster=east", "--", "true", user="nobody")

    def trust(**terms):
        east.reconfigure({"federation": {"name": "east", "trust": [{"cluster": "home", **terms}]}})

    trust(users=["*"])
    assert "is not trusted" in home.refusal("submit", "--cluster=east", "--", "true")
    trust(accounts={"root": "nobody"})
    assert home.run("run", "--cluster=east", "--", "whoami").stdout == "nobody\n"
    own = east.submit(east.gate())
    assert home.refusal("cancel", f"east:{own}")
    assert east.job(own)["state"] == "running"

    token = east.token("--peer=home")
    assert east.over_tcp(token, "POST", "/v1/tokens", {}, {"Muster-For": "root"})[0] == 403
    east.reconfigure({})
    assert "does not trust cluster home" in home.refusal("jobs", "--cluster=east")
