"""The site's own checks and hooks, on real agents."""

import json
import uuid

import pytest
from harness import eventually, is_alive


def config(*checks, **rules):
    return json.dumps({"health": {"checks": checks, "recheck": "0.1s", **rules}})


def test_a_failed_check_drains_the_node_which_is_repaired_when_empty_and_returns(site):
    broken = site.folder / "broken"
    check = {"name": "disk", "every": "0.1s", "command": f"! cat {broken} 2>/dev/null"}
    note = f"echo $MUSTER_NODE $MUSTER_FAILED_CHECKS >> {site.folder}/repairs"
    repair = f"{note}; {site.gate('mended')}; rm {broken}"
    site.start_cluster(1, config(check, repair=repair))
    running = site.submit(f"echo > up; {site.gate()}")
    site.await_lines("up")

    broken.write_text("sdb has\n3 bad sectors\n")
    eventually(lambda: "sectors" in site.await_node("n1", "draining")["drain"]["reason"])
    assert "check 'disk' failed: sdb has | 3 bad sectors" in site.run("nodes").stdout
    waiting = site.submit("true")
    assert not (site.folder / "repairs").exists()
    site.open_gate()
    assert site.ended(running)["state"] == "completed"
    site.await_lines("repairs")

    site.server.kill()
    site.server.start()
    site.await_server()
    assert site.await_node("n1", "drained")["drain"]["hook"] == "the repair hook is running"
    site.open_gate("mended")
    assert site.ended(waiting)["state"] == "completed"
    assert site.await_lines("repairs") == ["n1 disk"]


def test_checks_run_around_each_job_and_its_gpus_wait_for_them(site):
    told = "$MUSTER_CHECK_WHEN $MUSTER_JOB_ID $CUDA_VISIBLE_DEVICES $MUSTER_EXIT_CODE$SECRET"
    note = f"echo {told} >> {site.folder}/trace"
    around = {"name": "note", "before_job": True, "after_job": True, "command": note}
    site.start_cluster(1, config(around, {"name": "slow", "after_job": True, "command": site.gate()}))
    first = site.submit("echo one >> trace; exit 4", "--gpus=8", "--env=SECRET=x")
    second = site.submit("echo two >> trace", "--gpus=1")
    site.await_lines("trace", 3)
    assert [site.job(job)["state"] for job in (first, second)] == ["running", "pending"]
    site.open_gate()
    site.ended(second)
    every = "0,1,2,3,4,5,6,7"
    assert site.await_lines("trace") == [
        f"before_job 1 {every}",
        "one",
        f"after_job 1 {every} 4",
        "before_job 2 0",
        "two",
        "after_job 2 0 0",
    ]


def test_a_job_that_a_check_keeps_off_one_node_runs_on_another_at_no_cost(site):
    site.start_cluster(
        2, config({"name": "mount", "before_job": True, "nodes": "n1", "command": "echo no /data; false"})
    )
    ended = site.ended(site.submit("echo $MUSTER_NODE >> ran"))
    assert ended["state"] == "completed" and site.await_lines("ran") == ["n2"]
    assert ended["attempts"][0]["blame"]["text"] == "check 'mount' failed: no /data"
    site.await_node("n1", "drained")


def test_one_bad_check_does_not_empty_the_cluster(site):
    site.start_cluster(
        3, config({"name": "typo", "before_job": True, "command": ["/no/such/check"]}, max_drained=1)
    )
    assert site.ended(site.submit("true", "--gpus=16"))["state"] == "completed"
    assert sorted(node["state"] for node in site.json("nodes")) == ["drained", "idle", "idle"]
    assert "max_drained lets no more nodes be drained" in " ".join(site.words("nodes"))


def test_a_check_that_hangs_or_floods_is_killed_with_its_children_and_blocks_nothing(site):
    hang = {
        "name": "hang",
        "every": "1h",
        "timeout": "0.5s",
        "command": f"sleep 999 & echo $! >> {site.folder}/pids; yes",
    }
    site.start_cluster(1, config(hang, max_drained=0, recheck="1h"))
    failing = eventually(lambda: site.json("nodes", "n1")["failing_checks"])
    assert (
        failing[0]["output"].startswith("did not end within 500ms, after: y")
        and len(failing[0]["output"]) < 4096
    )
    eventually(lambda: not is_alive(site.await_lines("pids")[0]))
    assert site.output_of("echo fine") == "fine\n"


def test_a_job_can_be_cancelled_while_the_check_before_it_runs(site):
    site.start_cluster(
        1, config({"name": "slow", "before_job": True, "command": f"echo > {site.folder}/up; {site.gate()}"})
    )
    job = site.submit("touch ran")
    site.await_lines("up")
    site.run("cancel", job)
    assert site.ended(job)["state"] == "cancelled"
    site.open_gate()
    site.output_of("true")
    assert not (site.folder / "ran").exists()


@pytest.mark.namespaces
def test_nodes_reboot_one_at_a_time(site):
    site.start_cluster(0, config(reboot=f"echo $MUSTER_NODE >> {site.folder}/rebooting"))
    with_own_boot = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"',
    ]
    for name in ("n1", "n2"):
        (site.folder / f"{name}.boot").write_text(str(uuid.uuid4()))
        site.start_agent(name, prefix=[*with_own_boot, site.folder / f"{name}.boot"])
    assert "awaits its turn" in site.run("node", "reboot", "n[1-2]", "--reason=driver").stdout

    for done, name in enumerate(["n1", "n2"], 1):
        assert site.await_lines("rebooting", done) == ["n1", "n2"][:done]
        site.agents[name].kill()
        (site.folder / f"{name}.boot").write_text(str(uuid.uuid4()))
        site.agents[name].start()
        site.await_node(name, "idle")
    assert site.await_lines("rebooting") == ["n1", "n2"]


def test_a_reboot_needs_a_hook(cluster):
    assert "health: {reboot: systemctl reboot}" in cluster.refusal("node", "reboot", "n1")


def test_a_lost_node_stays_lost_when_the_server_restarts(cluster):
    cluster.agents["n2"].kill()
    cluster.await_node("n2", "down")
    cluster.run("node", "lost", "n2")
    cluster.server.kill()
    cluster.server.start()
    cluster.await_server()
    assert cluster.json("nodes", "n2")["is_lost"]
    cluster.agents["n2"].start()
    assert not cluster.await_node("n2", "idle")["is_lost"]


def test_a_check_dies_with_its_agent(site):
    check = {"name": "slow", "every": "1h", "command": f"echo $$ > {site.folder}/pid; {site.gate()}"}
    site.start_cluster(1, config(check))
    pid = site.await_lines("pid")[0]
    site.agents["n1"].kill()
    eventually(lambda: not is_alive(pid))


def test_a_step_waits_for_the_check_before_its_job(site):
    check = {"name": "slow", "before_job": True, "command": site.gate()}
    site.start_cluster(1, config(check))
    with site.popen("srun", "echo", "ran") as srun:
        eventually(lambda: any(attempt["steps"] for attempt in site.job(1).get("attempts", [])))
        site.open_gate()
        assert srun.communicate()[0] == "ran\n"


def test_the_check_after_a_job_runs_though_its_supervisor_was_killed(site):
    check = {"name": "note", "after_job": True, "command": f"echo $MUSTER_JOB_USER > {site.folder}/after"}
    site.start_cluster(1, config(check))
    job = site.submit(f"kill -9 $PPID; {site.gate()}")
    assert site.await_lines("after") == [site.job(job)["user"]]
