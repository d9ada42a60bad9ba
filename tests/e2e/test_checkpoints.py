"""Checkpoints, and jobs that fall silent."""

from pathlib import Path

import pytest
from harness import eventually


def test_a_job_has_one_checkpoint_directory_for_all_its_attempts_and_ranks(cluster):
    line = f"echo $MUSTER_CHECKPOINT_DIR >> seen; test -w $MUSTER_CHECKPOINT_DIR && {cluster.gate()}"
    job = cluster.submit(line, "--gpus=16", "--checkpoint=1m")
    cluster.await_lines("seen", 2)
    cluster.run("requeue", job)
    (only,) = set(cluster.await_lines("seen", 4))
    assert Path(only).parent == cluster.folder / "muster-checkpoints"
    cluster.open_gate()

    assert cluster.output_of("echo $MUSTER_CHECKPOINT_DIR") == "\n"
    assert (
        cluster.output_of("cd $MUSTER_CHECKPOINT_DIR; pwd", "--checkpoint-dir=a/{id}")
        == f"{cluster.folder}/a/3\n"
    )
    assert "/proc/no" in cluster.ended(cluster.submit("true", "--checkpoint-dir=/proc/no"))["message"]


def test_the_checkpoint_signal_comes_before_a_planned_stop_alone(cluster):
    traps = "trap 'echo save >> heard; muster checkpointed' USR1; trap 'echo stop >> heard; exit' TERM"
    flags = ["--checkpoint-signal=USR1", "--warn-target=program", "--grace=1h"]
    job = cluster.submit(f"{traps}; echo up >> heard; {cluster.gate()}", *flags)
    cluster.await_lines("heard")
    cluster.run("requeue", job)
    cluster.await_lines("heard", 4)
    cluster.run("cancel", job)
    cluster.ended(job)
    assert cluster.await_lines("heard") == ["up", "save", "stop", "up", "stop"]


def test_at_the_time_limit_the_stop_signal_follows_by_itself(cluster):
    traps = "trap 'echo save' USR1; trap 'echo stop; exit' TERM; exec 2>/dev/null"
    job = cluster.submit(f"{traps}; {cluster.gate()}", "--checkpoint-signal=USR1", "--time=2s", "--grace=4s")
    assert cluster.ended(job)["state"] == "timeout"
    assert cluster.run("logs", job).stdout == "save\nstop\n"


def test_a_silent_job_is_warned_about_and_then_restarted(cluster):
    line = f"[ $MUSTER_ATTEMPT = 2 ] || {cluster.gate()}"
    result = cluster.run("run", "--max-silence=3s", "--checkpoint=1m", "--gpus=1", "--", "bash", "-c", line)
    assert "job 1 may have stalled: it has written nothing for" in result.stderr
    assert [attempt["outcome"] for attempt in cluster.job(1)["attempts"]] == ["failed", "completed"]
    assert cluster.job(1)["goodput"]["lost"]["stall"] >= 3


@pytest.mark.parametrize("flags", [[], ["--output=log.{rank}"]])
def test_a_gang_is_not_silent_while_one_rank_writes(cluster, flags):
    talk = "while [[ $MUSTER_NODE_RANK = 1 && ! -e hush && -e config.yaml ]]; do echo step; sleep 0.05; done"
    gang = cluster.submit(f"{talk}; {cluster.gate()}", "--gpus=2", "--nodes=2", "--max-silence=2s", *flags)
    cluster.ended(cluster.submit(cluster.gate(), "--max-silence=3s"))
    assert cluster.job(gang)["state"] == "running"
    cluster.open_gate("hush")
    assert cluster.ended(gang)["message"].startswith("stalled: it has written nothing")


def test_a_warning_is_withdrawn_when_the_job_speaks_again(cluster):
    job = cluster.submit(
        f"{cluster.gate()}; while [ -e config.yaml ]; do echo; sleep 0.05; done",
        "--max-silence=1s",
        "--on-stall=warn",
    )
    eventually(lambda: "it has written nothing for 2" in cluster.run("jobs").stdout)
    cluster.open_gate()
    eventually(lambda: cluster.job(job)["attempts"][0]["stall"] is None)
    assert cluster.job(job)["state"] == "running"


def test_a_job_is_not_silent_while_its_step_writes_to_its_user(site):
    site.start_cluster(1, "queues: [{name: watched, max_silence: 2s}, {name: other}]")
    talk = "while [[ ! -e hush && -e config.yaml ]]; do echo step; sleep 0.05; done"
    with site.popen("srun", "bash", "-c", talk) as srun:
        assert srun.stdout.readline() == "step\n"
        site.ended(site.submit(site.gate(), "--queue=other", "--max-silence=3s"))
        site.open_gate("hush")
        srun.communicate()
    assert site.ended(1)["state"] == "completed"
