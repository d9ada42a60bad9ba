"""Accounting and budgets."""

import csv
import io
import json
import time
from collections import Counter

import pytest
from harness import eventually

CONFIG = {
    "currency": "EUR",
    "prices": {"gpus": 1, "gpus.h100": 3600, "cpus": 0},
    "queues": [{"name": "lab", "queues": [{"name": "a", "priority_preemption": True}, {"name": "b"}]}],
}


def usage(site, **query):
    status, report = site.api(
        "GET", "/v1/usage?" + "&".join(f"{key}={value}" for key, value in query.items())
    )
    assert status == 200, report
    return report


def gpu_seconds_by(key, jobs, since, until):
    """From the attempts alone."""
    sums = Counter()
    for job in jobs:
        for attempt in job["attempts"]:
            held = min(attempt["end"] or until, until) - max(attempt["start"], since)
            gpus = sum(task["gpu_share"] or len(task["gpus"]) for task in attempt["tasks"])
            if held > 0:
                sums[job[key]] += gpus * held
    return sums


def assert_agrees(site, jobs, since, until):
    for key in ("queue", "project", "user"):
        report = usage(site, by=key, since=f"{since:.3f}", until=f"{until:.3f}")
        expected = gpu_seconds_by(key, jobs, report["since"], report["until"])
        assert {row["keys"][0]: row["gpu_hours"] * 3600 for row in report["rows"]} == pytest.approx(
            expected, abs=0.01
        )
        assert report["total"]["cost"] == pytest.approx(sum(expected.values()), abs=0.01)


def test_usage_agrees_with_the_attempts_across_preemption_shares_restarts_pruning_and_any_period(site):
    site.start_cluster(2, json.dumps(CONFIG))
    share = site.submit(site.gate("all"), "--gpus=0.25", "--queue=b", "--project=p")
    victim = site.submit(site.gate(), "--gpus=14", "--queue=a", "--grace=0s")
    eventually(lambda: site.job(victim)["state"] == "running")
    site.run("wait", site.submit("sleep 0.3", "--gpus=8", "--queue=a", "--priority=5", "--project=p"))
    eventually(lambda: len(site.job(victim)["attempts"]) == 2)
    site.server.kill()
    site.open_gate()
    site.server.start()
    site.await_server()
    site.run("wait", victim, site.submit("true", "--gpus=1", "--array=1-3", "--queue=b"))

    jobs, now = site.json("jobs", "--all"), time.time()
    first, second = site.job(victim)["attempts"]
    assert first["outcome"] == "preempted" and site.job(share)["state"] == "running"
    edges = [0, first["start"] + 0.005, first["end"], (second["start"] + second["end"]) / 2, now]
    periods = [(0, now), *zip(edges, edges[1:])]
    for since, until in periods:
        assert_agrees(site, jobs, since, until)
    lost = usage(site, queue="lab")["total"]["preempted_gpu_hours"] * 3600
    assert lost == pytest.approx(14 * (first["end"] - first["start"]), abs=0.01)

    site.open_gate("all")
    site.run("wait", share)
    site.reconfigure({**CONFIG, "keep_ended": "1s", "queues": [{"name": "lab", "queues": [{"name": "new"}]}]})
    assert usage(site, queue="lab")["total"] == usage(site)["total"]
    eventually(lambda: not site.json("jobs", "--all"), "the pruning")
    for since, until in periods:
        assert_agrees(site, jobs, since, until)


def test_tables_and_csv_keep_text_as_text(cluster):
    project = '=cmd("a,b")\x1b[2J'
    cluster.run("wait", cluster.submit("sleep 0.1", "--gpus=2", "--project", project))
    (row,) = csv.DictReader(io.StringIO(cluster.run("usage", "--by=project,gpu_type,day", "--csv").stdout))
    assert (row["project"], row["gpu_type"]) == ("'" + project, "h100") and float(row["gpu_hours"]) > 0
    table = cluster.run("usage", "--by=project").stdout
    assert "GPU HOURS" in table and "=cmd(" in table and "\x1b" not in table
    assert "No such job ran" in cluster.run("usage", "--user=nobody").stdout
    assert "no queue 'gone'" in cluster.run("usage", "--queue=gone", "--since=2020-01", "--csv").stderr
    assert "did you mean 'queue'" in cluster.refusal("usage", "--by=quue")
    assert "must begin before it ends" in cluster.refusal("usage", "--since=1h", "--until=2h")


def test_real_use_and_energy_come_from_the_gpus_and_survive_a_restart(site, stand_in_nvml):
    state = site.folder / "nvml"
    state.mkdir()
    for name, value in {"busy.0": 80, "watts.0": 500, "busy.1": 0}.items():
        (state / name).write_text(str(value))
    site.start_cluster(0, "health: {gpu_interval: 0.2s}")
    site.start_agent("n1", "--cpus=8", env={**stand_in_nvml, "STAND_IN_STATE": str(state)})
    busy, idle = (
        site.submit(site.gate(), "--gpus=1", "--cpus=1", "--memory=1G", f"--name={name}")
        for name in ("busy", "idle")
    )
    eventually(lambda: len([row for row in usage(site, by="job")["rows"] if row["measured_gpu_hours"]]) == 2)
    assert site.server.stop() == 0
    site.server.start()
    site.await_server()

    report = usage(site, by="job", idle_for="0s")
    row = next(row for row in report["rows"] if row["keys"] == [str(busy)])
    assert row["used_gpu_hours"] == pytest.approx(0.8 * row["measured_gpu_hours"], abs=2e-6)
    assert row["energy_kwh"] == pytest.approx(0.5 * row["measured_gpu_hours"], abs=2e-6)
    assert 0 < row["measured_gpu_hours"] <= row["gpu_hours"]
    assert [(job["job"], job["name"]) for job in report["idle_jobs"]] == [(idle, "idle")]
    point = site.api("GET", f"/v1/jobs/{busy}/gauges")[1]["points"][0]
    assert (point["utilization"], point["watts"]) == (80, 500) and point["nvlink_rate"] > 0
    site.open_gate()


def test_a_budget_warns_then_holds_jobs_back_and_says_so(site):
    alerts = [{"command": f"cat >> {site.folder}/alerts; echo >> {site.folder}/alerts"}]
    site.start_cluster(
        2, json.dumps({**CONFIG, "alerts": alerts, "budgets": [{"queue": "a", "cost": 4, "per": "year"}]})
    )
    spender = site.submit(site.gate(), "--gpus=8", "--queue=a")
    eventually(lambda: site.json("budgets")[0]["state"] == "spent")
    submitted = site.run("submit", "--gpus=1", "--queue=a", "--", "true")
    waiter = int(submitted.stdout)
    for text in (submitted.stderr, site.run("why", waiter).stdout):
        assert "queue 'a' has spent its budget of 4.00 EUR a year" in " ".join(text.split())
    assert site.words("squeue", "-h", "-j", waiter, "-o", "%r") == ["AssocGrpBillingMinutes"]
    assert [item["kind"] for item in site.api("GET", "/v1/overview")[1]["attention"]] == ["budgets"]
    eventually(
        lambda: (site.folder / "alerts").exists() and "budget.spent" in (site.folder / "alerts").read_text()
    )

    site.open_gate()
    site.run("wait", spender)
    site.server.kill()
    site.server.start()
    site.await_server()
    assert site.json("budgets")[0]["spent"] == pytest.approx(usage(site)["total"]["cost"], abs=1e-3)
    assert site.job(waiter)["reason"]["detail"] == "budget"
    site.reconfigure({**CONFIG, "budgets": [{"queue": "a", "cost": 1e6}]})
    site.run("wait", waiter)


@pytest.mark.root
def test_private_jobs_stay_out_of_others_reports(site):
    site.start_cluster(
        1, json.dumps({"private_jobs": True, "budgets": [{"each_user": True, "gpu_hours": 9}]})
    )
    for user in ("games", "nobody"):
        job = site.submit(site.gate(), "--gpus=1", user=user)
        eventually(lambda: site.job(job)["state"] == "running")
    token = site.token("--user=games")
    assert [row["keys"] for row in site.over_tcp(token, "GET", "/v1/usage")[1]["rows"]] == [["games"]]
    assert [budget["user"] for budget in site.over_tcp(token, "GET", "/v1/budgets")[1]["budgets"]] == [
        "games"
    ]
    assert [bar["user"] for bar in site.over_tcp(token, "GET", "/v1/timeline")[1]["bars"]] == ["games"]
    assert site.over_tcp(token, "GET", f"/v1/jobs/{job}/gauges")[0] == 404
