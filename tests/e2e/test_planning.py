"""Capacity and what-if, on a history that really happened."""

import json
import subprocess

import pytest
from conftest import BUILD
from harness import Daemon, eventually

CONFIG = {"queues": [{"name": "a"}, {"name": "b"}]}


@pytest.fixture
def history(site):
    """One node, and four jobs that each wanted all of it."""
    site.start_cluster(1, json.dumps(CONFIG))
    first = site.submit(f"echo > started; {site.gate()}", "--gpus=8")
    site.await_lines("started")
    jobs = [first, *(site.submit("sleep 1.5", "--gpus=8", f"--queue={queue}") for queue in "aab")]
    site.open_gate()
    site.run("wait", *jobs)
    return site


def test_capacity_agrees_with_a_sum_over_the_jobs(history):
    jobs = history.json("jobs", "--all")
    report = history.json("capacity")
    span = report["until"] - report["since"]
    assert report["since"] == jobs[0]["submit"] and report["gpus"] == 8
    for part, end in (("line", "start"), ("system", "end")):
        total = sum(job[end] - job["submit"] for job in jobs)
        measured = [report[part][key] for key in ("arrivals_per_hour", "mean_time", "mean_jobs")]
        assert measured == pytest.approx([4 * 3600 / span, total / 4, total / span], rel=1e-4)
    assert history.json("capacity", "--queue=b")["system"]["arrivals"] == 1
    assert "not steady enough to predict anything: only 4 jobs" in history.run("capacity").stdout
    assert "no queue" in history.refusal("capacity", "--queue=c")
    assert "begin before it ends" in history.refusal("capacity", "--since=1h", "--until=2h")
    assert "keep_ended" in history.refusal("capacity", "--since=90d", "--until=80d")


def test_whatif_matches_what_happened_and_shows_who_gains(history):
    report = history.json("whatif", "--add=n1=3")
    assert (report["jobs"], report["present"]["gpus"], report["other"]["gpus"]) == (4, 8, 32)
    assert report["present"]["gpu_hours"] == pytest.approx(report["real"]["gpu_hours"], rel=0.05)
    assert report["other"]["mean_wait"] == 0 < report["present"]["mean_wait"]
    assert sum(queue["sooner"] for queue in report["queues"]) >= 2
    assert "gains" in history.run("whatif", "--add=n1=3").stdout

    other = "\ufeffqueues:\r\n  - {name: a, limit: {gpus: 4}}\r\n"
    (history.folder / "other.yaml").write_text(other)
    report = history.json("whatif", "other.yaml")
    assert report["other"]["rejected"] == 4 and "queue 'b' takes no jobs" in " ".join(report["notes"])
    assert len(history.json("queues")) == 2


def test_whatif_refuses_what_it_cannot_use_and_reads_no_file_of_the_servers(history):
    (history.folder / "bad.yaml").write_text("queues: [{name: a, guarantees: 1}]")
    assert "bad.yaml:1" in history.refusal("whatif", "bad.yaml")
    assert "no node 'n9'" in history.refusal("whatif", "--without=n9")
    assert "up to 100000" in history.refusal("whatif", "--add=n1=999999")
    assert "nothing to compare" in history.refusal("whatif", "--since=2h", "--until=1h")
    for request in (
        {"config": str(history.config)},
        {"config": "c", "files": {"c": f"topology_file: {history.config}"}},
    ):
        status, answer = history.api("POST", "/v1/whatif", request)
        assert status == 400 and "not among the `files`" in answer["error"]["message"]


def test_arrays_count_in_full_also_when_they_are_cancelled(site):
    site.start_cluster(1, "user_limit: {waiting: 2}")
    site.run("wait", site.submit("true", "--gpus=8", "--array=1-6"))
    array = site.submit(f"echo > started; {site.gate()}", "--gpus=8", "--array=1-100")
    site.await_lines("started")
    (waiter,) = site.json("top")["longest_waiting"]
    assert (waiter["count"], waiter["reason"]["code"]) == (99, "resources")
    site.run("cancel", array)
    site.ended(array)
    system = site.json("capacity")["system"]
    assert (system["arrivals"], system["departures"]) == (106, 106)
    report = site.json("whatif")
    assert (report["present"]["rejected"], report["present"]["started"]) == (0, 7)


def test_pretend_nodes_run_jobs_and_stop_by_themselves(site):
    site.start_cluster(0)
    load = Daemon(site, "load", [BUILD / "bench_load", site.socket, 600, "5m"])
    eventually(lambda: site.json("top")["gpus"]["free"] == 4800)
    site.run("wait", site.run("submit", "--gpus=4800", "--", "sleep", "0.1").stdout.strip())
    load.kill()
    brief = subprocess.run([BUILD / "bench_load", site.socket, "1", "0.1s"], capture_output=True, timeout=60)
    assert brief.returncode == 0
