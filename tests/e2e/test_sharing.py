"""Queues, preemption, reasons and reservations on a live cluster."""

import pytest
from harness import eventually

TWO_TEAMS = """
queues:
  - name: lab
    guarantee: {gpus: 16}
    queues:
      - {name: vision, guarantee: {gpus: 8}}
      - {name: speech, guarantee: {gpus: 8}}
"""


def queue(site, name):
    return next(entry for entry in site.json("queues") if entry["name"] == name)


def await_state(site, job, state):
    eventually(lambda: site.job(job)["state"] == state, f"job {job} to be {state}")


def test_idle_gpus_are_lent_and_taken_back(site):
    site.start_cluster(config=TWO_TEAMS)
    own = site.submit(site.gate(), "--queue=vision", "--gpus=8", "--preemptible=false")
    submitted = site.run("submit", "--queue=vision", "--gpus=8", "--", "bash", "-c", site.gate())
    borrower = int(submitted.stdout)
    assert "would then start over" in submitted.stderr
    assert queue(site, "vision")["borrowed"] == {"gpus": 8}
    assert "  vision  8 GPUs" in site.run("queues").stdout

    owner = site.submit(site.gate("owner"), "--queue=speech", "--gpus=8")
    await_state(site, owner, "running")
    evicted = site.job(borrower)
    assert (evicted["state"], evicted["attempts"][0]["outcome"]) == ("pending", "preempted")
    assert evicted["attempts"][0]["displaced"]["by"] == owner
    assert "within the guarantee of 'speech'" in site.run("why", borrower).stdout
    assert "within the guarantee of 'speech'" in site.run("show", borrower).stdout
    assert queue(site, "vision")["demand"]["gpus"] == 8

    site.open_gate("owner")
    await_state(site, borrower, "running")
    site.open_gate()
    assert [len(site.ended(job)["attempts"]) for job in (own, borrower)] == [1, 2]


def test_a_preempted_job_saves_is_requeued_and_resumes(site):
    site.start_cluster(1, config="queues: [{name: q, priority_preemption: true, grace: 1m}]")
    training = f"""
        step=$(cat saved 2>/dev/null || echo 0)
        echo "attempt $MUSTER_ATTEMPT from step $step" >> history
        [ "$step" = 41 ] && exit
        trap '{site.gate("save").replace("'", "")}; echo 41 > saved; muster checkpointed; exit' USR1
        echo > ready
        {site.gate()}
    """
    low = site.submit(training, "--gpus=8", "--checkpoint=1h", "--stop-signal=USR1")
    site.await_lines("ready")
    high = site.submit("echo urgent >> history", "--gpus=8", "--priority=1")

    # The claim holds through a restart, and the GPUs stay the victim's until it is gone.
    site.server.kill()
    site.server.start()
    site.await_server()
    site.await_node("n1", "busy")
    eventually(lambda: site.job(high)["reason"]["jobs"] == [low])
    site.open_gate("save")

    first, second = site.ended(low)["attempts"]
    assert (first["outcome"], second["outcome"]) == ("preempted", "completed") and first["saved"]
    assert site.await_lines("history") == ["attempt 1 from step 0", "urgent", "attempt 2 from step 41"]


def test_an_interactive_job_is_told_why_it_was_stopped_and_does_not_return(site):
    site.start_cluster(1, config="queues: [{name: q, priority_preemption: true}]")
    with site.popen("run", "--gpus=8", "--", "bash", "-c", "echo > ready;" + site.gate()) as shell:
        site.await_lines("ready")
        site.submit("true", "--gpus=1", "--priority=3")
        assert "has priority 3, above its 0" in shell.communicate(timeout=60)[1]
    assert shell.returncode != 0
    assert (site.job(1)["state"], len(site.job(1)["attempts"])) == ("cancelled", 1)


def test_the_advice_of_why_can_be_typed_as_it_stands(site):
    site.start_cluster(1, config="queues: [{name: q, order: fifo}]")
    running = site.submit(site.gate(), "--gpus=4", "--time=2h")
    whole = site.submit("true", "--gpus=8", "--time=1h")
    flags = ["--gpus=2", "--time=5h"]

    supposed = site.run("submit", "--dry-run", *flags, "--", "true").stdout
    assert f"held for job {whole}" in supposed and "with `--time 1h59m` it starts now" in supposed
    small = site.submit(site.gate(), *flags)
    assert small == whole + 1

    estimate = site.json("why", whole)["estimated_start"]
    assert estimate == pytest.approx(site.job(running)["start"] + 7200)
    assert f"`muster update {small} --time 1h59m` it starts now" in site.run("why", small).stdout
    assert "has started" in site.run("update", small, "--time", "1h58m").stderr
    assert "only a waiting job" in site.refusal("update", small, "--gpus=2")


def test_a_reservation_keeps_jobs_off_until_it_is_deleted(cluster):
    cluster.run(
        "reservation", "create", "fw", "--nodes=n[1-2]", "--start=1h", "--duration=4h", "--maintenance"
    )
    assert cluster.output_of("echo short", "--time=10m") == "short\n"
    long = cluster.submit("true", "--time=2h")
    cluster.server.kill()
    cluster.server.start()
    cluster.await_server()
    eventually(lambda: "reservation 'fw'" in cluster.job(long)["reason"]["text"])
    assert "maintenance" in cluster.run("reservation", "list").stdout
    assert "did you mean 'fw'" in cluster.refusal("reservation", "delete", "fx")
    cluster.run("reservation", "delete", "fw")
    assert cluster.ended(long)["state"] == "completed"


@pytest.mark.root
def test_users_get_their_groups_queue_and_only_their_own_rights(site):
    site.start_cluster(1, config="queues: [{name: first}, {name: theirs, default_for: {groups: [nogroup]}}]")
    mine = site.submit("true", "--hold")
    theirs = site.submit("true", "--hold", user="nobody")
    assert [site.job(job)["queue"] for job in (mine, theirs)] == ["first", "theirs"]
    assert "belongs to root" in site.refusal("update", mine, "--time=1h", user="nobody")
    assert "administrator" in site.refusal(
        "reservation", "create", "r", "--gpus=1", "--duration=1h", "--users=nobody", user="nobody"
    )


def test_usage_and_run_times_outlive_the_server_and_a_new_tree(site):
    site.start_cluster(1, config="usage_half_life: 1h\nqueues: [{name: a}]")
    site.output_of("true", "--gpus=8", "--name=sweep-1")
    running = site.submit(site.gate(), "--gpus=8")
    eventually(lambda: queue(site, "a")["past"]["memory"] != "0")
    site.server.stop()
    site.server.start()
    site.await_server()
    waiting = site.submit("true", "--gpus=8", "--name=sweep-2")
    assert site.job(waiting)["expected_time"] is not None

    site.config.write_text("queues: [{name: b}]")
    assert "queue 'a', which still holds 2 jobs" in site.refusal("config", "reload")
    site.config.write_text("queues: [{name: top, queues: [{name: a}, {name: b}]}]")
    site.run("config", "reload")
    assert queue(site, "top")["used"]["gpus"] == 8
    site.open_gate()
    assert [site.ended(job)["state"] for job in (running, waiting)] == ["completed"] * 2
