"""Where output goes, and how it is read."""

import hashlib
import json
import os
import sqlite3

import pytest


def test_run_keeps_the_two_streams_apart(cluster):
    result = cluster.run(
        "run", "bash", "-c", "echo one; echo bad >&2; echo worse >/dev/stderr; echo two >/dev/stdout"
    )
    assert (result.stdout, result.stderr) == ("one\ntwo\n", "bad\nworse\n")


def test_a_submitted_job_has_them_in_one(cluster):
    job = cluster.submit("echo one; echo bad >/dev/stderr; echo two")
    assert cluster.run("logs", "-f", job).stdout == "one\nbad\ntwo\n"


def test_following_gives_each_line_as_it_comes(cluster):
    job = cluster.submit(f"echo first; {cluster.gate()}; printf last", "--hold")
    assert "has not started: held by" in cluster.refusal("logs", job)
    with cluster.popen("logs", "-f", job) as logs:
        cluster.run("release", job)
        assert logs.stdout.readline() == "first\n"
        assert cluster.run("logs", job).stdout == "first\n"
        cluster.open_gate()
        assert (logs.stdout.read(), logs.wait()) == ("last", 0)


def test_large_binary_output_arrives_whole(cluster):
    data = os.urandom(3_000_000)
    (cluster.folder / "data").write_bytes(data)
    for arguments in (["run", "cat", "data"], ["logs", 1]):
        received = cluster.run(*arguments, text=False).stdout
        assert hashlib.sha256(received).digest() == hashlib.sha256(data).digest()


def test_the_lines_of_a_gang_are_never_mixed(cluster):
    line = "for n in {1..300}; do printf $MUSTER_NODE; printf ' and '; echo $n; done; printf end"
    lines = cluster.output_of(line, "--nodes=2", "--label").splitlines()
    for rank in (0, 1):
        expected = [f"[{rank}] n{rank + 1} and {n}" for n in range(1, 301)] + [f"[{rank}] end"]
        assert [each for each in lines if each.startswith(f"[{rank}]")] == expected
    pieces = [json.loads(each) for each in cluster.run("logs", 1, "--json").stdout.splitlines()]
    assert "".join(piece["text"] for piece in pieces if piece["rank"] == 1).endswith("n2 and 300\nend")


def test_output_can_go_to_files_that_the_job_names(cluster):
    flags = ["--nodes=2", "--name=a/b", "--output=logs/{name}.{id}.{rank}", "--error=errors"]
    job = cluster.submit("echo out $MUSTER_NODE_RANK; echo err >&2", *flags)
    assert sorted(cluster.run("logs", "-f", job).stdout.splitlines()) == ["out 0", "out 1"]
    assert [path.read_text() for path in sorted((cluster.folder / "logs").iterdir())] == [
        "out 0\n",
        "out 1\n",
    ]
    assert (cluster.folder / "errors").read_text() == "err\nerr\n"


def test_a_shared_file_is_read_from_where_each_attempt_began(cluster):
    (cluster.folder / "shared").write_text("an earlier job's\n")
    flags = ["--output=~/shared", "--retries=1", "--retry-delay=0s"]
    job = cluster.submit("echo attempt $MUSTER_ATTEMPT; false", *flags)
    cluster.ended(job)
    assert [cluster.run("logs", job, "--attempt", n).stdout for n in (1, 2)] == ["attempt 1\n", "attempt 2\n"]
    assert cluster.await_lines("shared") == ["an earlier job's", "attempt 1", "attempt 2"]


def test_the_names_of_the_standard_streams_change_nothing(cluster):
    result = cluster.run(
        "run", "--output=/dev/stdout", "--error=/dev/stderr", "sh", "-c", "echo o; echo e >&2"
    )
    assert (result.stdout, result.stderr) == ("o\n", "e\n")


def test_an_id_that_a_restored_backup_gives_again_has_fresh_output(site):
    site.start_cluster(1)
    store, backup = (sqlite3.connect(site.folder / name) for name in ("server/muster.db", "backup.db"))
    store.backup(backup)
    site.output_of("echo somebody else")
    site.server.stop()
    backup.backup(store)
    store.close()
    site.server.start()
    site.await_server()
    assert site.output_of("echo job $MUSTER_JOB_ID") == "job 1\n"


def test_output_that_went_to_a_device_is_not_read_back(cluster):
    cluster.output_of("echo gone", "--output=/dev/zero")
    assert "not a plain file" in cluster.refusal("logs", 1)


def test_output_that_is_thrown_away_leaves_nothing_on_the_node(cluster):
    job = cluster.submit("echo gone; exit 3", "--output=/dev/null")
    assert cluster.ended(job)["state"] == "failed"
    assert "went to '/dev/null'" in cluster.refusal("logs", job)
    assert not list(cluster.folder.rglob("*.span"))


def test_the_end_of_the_output_outlives_its_node(cluster):
    job = cluster.submit("seq 100000; echo the real error; exit 1")
    node = cluster.ended(job)["attempts"][0]["tasks"][0]["node"]
    cluster.agents[node].kill()
    result = cluster.run("logs", job)
    assert result.stdout.endswith("100000\nthe real error\n") and len(result.stdout) == 8192
    assert "kept only its end" in result.stderr


@pytest.mark.namespaces
def test_a_flood_of_output_does_not_fill_the_nodes_disk(site):
    site.start_cluster(0)
    (site.folder / "n1").mkdir()
    small_disk = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=16m none "$0" && exec "$@"']
    site.start_agent("n1", prefix=[*small_disk, site.folder / "n1"])
    output = site.output_of("yes | head -c 40000000; echo the end")
    assert "bytes of output were dropped here: the node's disk is nearly full" in output
    assert output.endswith("the end\n") and len(output) < 14 << 20
    assert site.output_of("yes | head -c 2000000") == "y\n" * 1000000, "others lose nothing to it"
