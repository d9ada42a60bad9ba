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


def test_whatif_shows_what_a_peer_would_take_charge_and_emit(history):
    (history.folder / "east.yaml").write_text(
        "nodes: [{names: 'e[1-3]', cpus: 64, memory: 512G, gpus: 'h100:8'}]\n"
        "federation: {name: east}\nprices: {gpus: 3600}\ncarbon: {file: grid.csv}\n"
    )
    grid = "time,intensity\r\n2020-01-01T00:00Z,100\r\n2020-01-01T01:00Z,100\r\n"
    (history.folder / "grid.csv").write_text(grid, encoding="utf-16")
    report = history.json("whatif", "--peers=east.yaml")
    (east,) = report["peers"]
    assert (east["name"], east["jobs"]) == ("east", report["other"]["sent_to_peers"]) and east["jobs"] >= 2
    assert east["cost"] >= 8 * 1.5 * east["jobs"] and east["carbon_kg"] > 0
    assert report["other"]["cost"] is None, "this cluster's own part is not known"
    assert report["other"]["mean_wait"] == 0 < report["present"]["mean_wait"]
    assert "Sent to peers" in history.run("whatif", "--peers=east.yaml").stdout

    (history.folder / "east.yaml").write_text("queues: [{name: a}]")
    assert "east.yaml" in history.refusal("whatif", "--peers=east.yaml")
    assert (
        "not among the `files`" in history.api("POST", "/v1/whatif", {"peers": ["e"]})[1]["error"]["message"]
    )
    assert "0 of 4 jobs opt in" in history.run("whatif", "--optimize=carbon", "--deadline=1d").stdout


def test_a_file_of_the_grid_counts_only_for_the_change(history):
    (history.folder / "other.yaml").write_text(json.dumps({**CONFIG, "carbon": {"file": "grid.csv"}}))
    assert "grid.csv' was not sent" in " ".join(history.json("whatif", "other.yaml")["notes"])
    (history.folder / "grid.csv").write_text("time,intensity\n2020-01-01T00:00Z,100\n2020-01-01T01:00Z,100\n")
    report = history.json("whatif", "other.yaml")
    assert (
        report["other"]["carbon_kg"] > 0
        and report["real"]["carbon_kg"] is report["present"]["carbon_kg"] is None
    )


def test_whatif_refuses_what_it_cannot_use_and_reads_no_file_of_the_servers(history):
    (history.folder / "bad.yaml").write_text("queues: [{name: a, guarantees: 1}]")
    assert "bad.yaml:1" in history.refusal("whatif", "bad.yaml")
    assert "no node 'n9'" in history.refusal("whatif", "--without=n9")
    assert "up to 100000" in history.refusal("whatif", "--add=n1=999999")
    assert "above 0" in history.refusal("whatif", "--deadline=0s")
    assert "named twice" in history.api("POST", "/v1/whatif", {"peers": ["e", "e"]})[1]["error"]["message"]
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
