"""Pipelines and schedules."""

import json
import sqlite3
import time
from contextlib import closing

import pytest
from harness import ROOT, eventually


def write(site, **pipeline):
    (site.folder / "p.yaml").write_text(json.dumps(pipeline, indent=1))
    return "p.yaml"


def test_the_example_runs_and_is_drawn(cluster):
    shown = cluster.run(
        "pipeline", "submit", ROOT / "examples/pipeline.yaml", "--set", "epochs=5", "--wait"
    ).stdout
    assert "completed: 8 of 9 completed" in shown and "● alert     skipped  (if train fails)" in shown, shown
    jobs = {job["name"]: job["id"] for job in cluster.json("jobs", "--all")}
    assert cluster.run("logs", jobs["train[lr=0.01,seed=2]"]).stdout == "--lr=0.01 --seed=2 --epochs=5\n"
    assert (
        cluster.json("pipeline", "list") == []
        and cluster.json("pipeline", "list", "--all")[0]["name"] == "tune"
    )


def test_it_survives_a_restart_and_reruns_only_its_failed_branch(cluster):
    note = "echo $MUSTER_JOB_NAME >> ran"
    sweep = {"side": ["good", "bad"]}
    jobs = [
        {"name": "first", "command": f"{note}; {cluster.gate()}"},
        {
            "name": "train",
            "after": "first",
            "matrix": sweep,
            "command": f'{note}; [ "$side" = good ] || [ -e mended ]',
        },
        {"name": "score", "after": "train", "matrix": sweep, "command": note},
    ]
    pipeline = int(cluster.run("pipeline", "submit", write(cluster, jobs=jobs)).stdout)
    cluster.await_lines("ran")
    for _ in range(2):
        cluster.server.kill()
        cluster.open_gate()
        cluster.server.start()
        cluster.await_server()
        assert cluster.run("pipeline", "show", pipeline, "--wait", check=False).returncode == 1
    before = cluster.await_lines("ran")
    assert sorted(before) == ["first", "score[side=good]", "train[side=bad]", "train[side=good]"]

    cluster.open_gate("mended")
    again = cluster.json("pipeline", "rerun", pipeline, "--wait")
    assert cluster.await_lines("ran")[len(before) :] == ["train[side=bad]", "score[side=bad]"]
    assert [job["runs"] for job in again["jobs"]] == [1, 1, 2, 1, 2]
    assert "nothing of pipeline" in cluster.refusal("pipeline", "rerun", pipeline)


def test_it_is_cancelled_as_one(cluster):
    jobs = [{"name": "a", "command": "sleep 99"}, {"name": "b", "after_any": "a", "command": "touch ran"}]
    pipeline = int(cluster.run("pipeline", "submit", write(cluster, jobs=jobs)).stdout)
    cluster.run("pipeline", "cancel", pipeline)
    ended = json.loads(cluster.run("pipeline", "show", pipeline, "--wait", "--json", check=False).stdout)
    assert {ended["state"], *(job["state"] for job in ended["jobs"])} == {"cancelled"}
    assert not (cluster.folder / "ran").exists()


def test_parameters_stay_text(cluster):
    attack = 'a b\'; touch hit; echo "$(touch hit)" {{ x }}'
    jobs = [
        {"name": "word", "command": ["printf", "%s|", "{{ x }}"]},
        {"name": "line", "command": 'printf "%s|" "$x"'},
    ]
    ended = cluster.json(
        "pipeline",
        "submit",
        write(cluster, parameters={"x": None}, jobs=jobs),
        "--set",
        f"x={attack}",
        "--wait",
    )
    assert [cluster.run("logs", job["job"]).stdout for job in ended["jobs"]] == [attack + "|"] * 2
    assert not (cluster.folder / "hit").exists()


def test_nothing_is_submitted_of_a_file_with_a_fault_and_a_repeat_makes_no_second(cluster):
    for verb, rest, complaint in [
        ("pipeline submit", "- {name: b, command: x, after: b}", "p.yaml:3: job 'b': it is in a cycle"),
        ("pipeline submit", "- {name: b, command: x, after: c}", "p.yaml:3: job 'b': it waits for 'c'"),
        ("pipeline submit", "- {name: b}", "p.yaml:3: job 'b': the job has nothing to run"),
        ("pipeline submit", "- {name: b, command: x, gpus: 99}", "job 'b': the job can never run"),
        ("schedule apply", "schedule: {cron: '* * *'}", "p.yaml:3: schedule: the cron line"),
        (
            "schedule apply",
            "schedule: {cron: '@daily', time_zone: Berlin}",
            "p.yaml:3: schedule: there is no",
        ),
    ]:
        (cluster.folder / "p.yaml").write_text("jobs:\n- {name: a, command: x}\n" + rest)
        assert complaint in cluster.refusal(*verb.split(), "p.yaml")
    assert cluster.json("jobs", "--all") == cluster.json("schedule", "list") == []
    body = {"name": "p", "jobs": [{"name": "a", "command": "true"}]}
    ids = [cluster.api("POST", "/v1/pipelines", body, {"Idempotency-Key": "k"})[1]["id"] for _ in range(2)]
    assert ids == [1, 1] and len(cluster.json("jobs", "--all")) == 1


def test_a_schedule_fires_once_for_its_time_and_once_for_an_outage_however_often_the_server_restarts(cluster):
    timing = {"cron": "0 0 29 2 *", "time_zone": "Pacific/Auckland", "overlap": "allow"}
    jobs = [{"name": "a", "command": "echo $MUSTER_SCHEDULED_AT >> ran"}]
    assert (
        cluster.json("schedule", "apply", write(cluster, schedule=timing, jobs=jobs))["next"] % 86400
        == 11 * 3600
    )

    def restart(due=None):
        cluster.server.kill()
        with closing(sqlite3.connect(cluster.folder / "server/muster.db")) as store, store:
            if due:
                store.execute("UPDATE schedules SET record = json_set(record, '$.next', ?)", [due])
        cluster.server.start()
        cluster.await_server()

    turns = [int(time.time()) + 2, int(time.time()) - 86400]
    for count, due in enumerate(turns, 1):
        restart(due)
        cluster.await_lines("ran", count)
        restart()
    eventually(lambda: not cluster.json("pipeline", "list"))
    assert (
        cluster.await_lines("ran") == [str(due) for due in turns]
        and len(cluster.json("pipeline", "list", "--all")) == 2
    )
    assert (
        cluster.json("schedule", "pause", "p")["next"] is None
        and cluster.json("schedule", "resume", "p")["next"]
    )
    cluster.run("schedule", "delete", "p")
    restart()
    assert cluster.json("schedule", "list") == []


@pytest.mark.root
def test_others_cannot_change_what_makes_jobs_or_with_private_jobs_see_it(cluster):
    file = write(cluster, schedule={"cron": "@yearly"}, jobs=[{"name": "a", "command": "true", "hold": True}])
    (cluster.folder / "s.yaml").write_text("{name: s, command: x, replicas: 0}")
    for command in (f"pipeline submit {file}", f"schedule apply {file}", "service apply s.yaml"):
        cluster.run(*command.split(), user="nobody")
    changes = [
        "pipeline cancel 1",
        "pipeline rerun 1",
        "schedule pause p",
        "schedule delete p",
        "service scale s 1",
        "service delete s",
    ]
    for command in changes:
        assert "belongs to nobody" in cluster.refusal(*command.split(), user="games")
    for command in (f"schedule apply {file}", "service apply s.yaml"):
        assert "another user has" in cluster.refusal(*command.split(), user="games")
    cluster.reconfigure({"private_jobs": True})
    for command in changes:
        assert "there is no" in cluster.refusal(*command.split(), user="games")
    assert [cluster.json(kind, "list", user="games") for kind in ("pipeline", "schedule", "service")] == [
        []
    ] * 3

    cluster.reconfigure({"default_role": "viewer"})
    assert "not open to nobody" in cluster.json("service", "scale", "s", "1")["message"]
