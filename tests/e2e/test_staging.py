"""Inputs, outputs and code, with real rclone on a network that has only loopback."""

import json
import os
import re
import shutil
import subprocess

import pytest
from harness import Daemon, eventually

pytestmark = [pytest.mark.root, pytest.mark.namespaces]

S3 = [
    "--env=AWS_ENDPOINT_URL=http://127.0.0.1:9000",
    "--env=AWS_ACCESS_KEY_ID=the-id",
    "--secrets=AWS_SECRET_ACCESS_KEY=s3",
]
DATA = [*S3, "--inputs=data=s3://bucket/set"]


class Store:
    """One folder, served as S3 and over HTTP."""

    def __init__(self, site, offline):
        self.site, self.folder = site, site.folder / "store"
        self.put("set/a", "alpha")
        self.put("set/deep/b", "beta")
        for kind, port, *flags in (("s3", 9000, "--auth-key=the-id,open-sesame"), ("http", 9001)):
            command = [
                *offline,
                "rclone",
                "serve",
                kind,
                self.folder,
                f"--addr=127.0.0.1:{port}",
                "--dir-cache-time=0s",
                "-vv",
                *flags,
            ]
            Daemon(site, kind, command)
            eventually(lambda: f":{port}" in subprocess.check_output([*offline, "ss", "-ltn"], text=True))

    def put(self, name, text):
        (self.folder / "bucket" / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / "bucket" / name).write_text(text)

    def downloads(self, name):
        return len(
            re.findall(rf"bucket/{name}: Open: flags=O_RDONLY", (self.site.folder / "s3.log").read_text())
        )


@pytest.fixture(scope="module")
def rclone(binary, conda):
    """Where every user can run it."""
    shutil.copy(conda("workflows") / "rclone", binary.parent)


@pytest.fixture
def store(site, rclone, offline):
    site.start_cluster(0, "staging: {cache_size: 1M}")
    for name in ("n1", "n2"):
        site.start_agent(name, "--gpus=h100:8", "--cpus=64", "--memory=512G", prefix=offline)
    site.run("secret", "set", "s3", input="open-sesame")
    yield Store(site, offline)
    for daemon in site.daemons[-2:]:
        daemon.kill()


def cached(site, kind="in"):
    return sorted(site.folder.glob(f"n?/staging/*/{kind}-*"))


def test_a_dataset_is_fetched_once_for_two_jobs_and_again_when_it_has_changed(site, store):
    line = "cd $MUSTER_INPUT_DATA; echo $MUSTER_NODE $(cat a deep/b)"
    assert site.output_of(line, *DATA, "--gpus=8", "--on-nodes=n2") == "n2 alphabeta\n"
    assert site.output_of(line, *DATA, "--gpus=8") == "n2 alphabeta\n"
    assert store.downloads("set/a") == 1

    store.put("set/a", "omega!")
    jobs = [site.submit(line, *DATA, "--gpus=1") for _ in range(2)]
    site.run("wait", *jobs)
    assert [site.run("logs", job).stdout for job in jobs] == ["n2 omega!beta\n"] * 2
    assert store.downloads("set/a") == 2


def test_no_gpu_is_taken_while_inputs_arrive_even_across_restarts(site, store):
    store.put("set/large", "x" * 600_000)
    job = site.submit("wc -c < $MUSTER_INPUT_DATA/large", *DATA, "--gpus=16", "--env=RCLONE_BWLIMIT=100k")
    eventually(lambda: len(cached(site, "draft")) == 2)
    assert site.job(job)["reason"]["text"] == "its inputs are being fetched to n1 and n2"
    site.output_of("true", "--gpus=16")
    for daemon in (site.server, site.agents["n1"]):
        daemon.kill()
        daemon.start()
    site.await_server()
    assert len(site.ended(job)["attempts"]) == 1 and site.run("logs", job).stdout == "600000\n" * 2
    assert store.downloads("set/large") == 2


def test_a_failed_download_fails_the_attempt_in_rclones_words_and_leaves_nothing(site, store):
    store.put("huge/x", "x" * (2 << 20))
    for place, complaint in [
        ("s3://nothing/set", "rclone: .*(directory not found|NoSuchBucket)"),
        ("s3://bucket/typo", "rclone"),
        ("http://127.0.0.1:9001/bucket/gone?signature=hunter2", "rclone: .*404"),
        ("s3://bucket/huge", "it has 2M, and a node's cache holds 1M"),
    ]:
        ended = site.ended(
            site.submit("true", *S3, f"--inputs=data={place}", "--gpus=1", "--env=RCLONE_RETRIES=1")
        )
        assert (ended["state"], ended["attempts"][0]["tasks"][0]["gpus"]) == ("failed", [])
        assert re.search(complaint, ended["message"]) and "hunter2" not in ended["message"], ended["message"]
    assert "cannot fetch input 'data'" in site.run("logs", ended["id"], check=False).stderr
    assert not cached(site)

    store.put("slow/x", "x" * 900_000)
    job = site.submit("true", *S3, "--inputs=data=s3://bucket/slow", "--env=RCLONE_BWLIMIT=10k")
    eventually(lambda: cached(site, "draft"))
    site.run("cancel", job)
    eventually(lambda: not cached(site, "draft"))
    assert not cached(site)

    for name in "ab":
        store.put(f"{name}/x", name * 600_000)
    both = [f"--inputs={name}=s3://bucket/{name}" for name in "ab"]
    assert "beside other inputs of" in site.refusal("run", *S3, *both, "--", "true")


def test_a_fetch_has_a_time_limit(site, store):
    site.reconfigure({"staging": {"fetch_time": "1s"}})
    store.put("set/large", "x" * 900_000)
    ended = site.ended(site.submit("true", *DATA, "--env=RCLONE_BWLIMIT=1k"))
    assert ended["state"] == "failed" and "more than 1s, which is the site's" in ended["message"]


def test_one_users_data_is_never_given_to_another(site, store):
    site.run("secret", "set", "s3", input="open-sesame", user="nobody")
    site.run("secret", "set", "s3", input="a guess", user="games")
    path = site.output_of("realpath $MUSTER_INPUT_DATA/a", *DATA, user="nobody").strip()
    assert "StatusCode: 403" in site.refusal("run", *DATA, "--", "true", user="games")
    assert "Permission denied" in site.refusal("run", "--", "cat", path, user="games")
    assert "Permission denied" in site.refusal(
        "run", *DATA, "--", "bash", "-c", "echo > $MUSTER_INPUT_DATA/a", user="nobody"
    )
    (site.folder / "private").mkdir(mode=0o700)
    (site.folder / "private/x").write_text("x")
    assert "permission denied" in site.refusal("run", "--inputs=data=private", "--", "true", user="games")


def test_the_cache_drops_what_was_used_longest_ago_but_nothing_that_is_in_use(site, store):
    def flags(name):
        store.put(f"{name}/x", name * 400_000)
        return [f"--inputs=data=http://127.0.0.1:9001/bucket/{name}/", "--on-nodes=n1"]

    holder = site.submit(f"echo > up; {site.gate()}; head -c1 $MUSTER_INPUT_DATA/x", *flags("a"))
    site.await_lines("up")
    for name in "bc":
        site.output_of("true", *flags(name))
    assert sorted((entry / "data/x").read_text()[0] for entry in cached(site)) == ["a", "c"]
    site.open_gate()
    assert site.run("logs", "-f", holder).stdout == "a"


def test_outputs_are_sent_after_success_and_kept_if_they_cannot_be(site, store):
    line = "cat $MUSTER_INPUT_ONE/a > $MUSTER_OUTPUT_MODEL/$MUSTER_NODE_RANK; sleep 99 & exit $CODE"
    flags = [*S3, "--inputs=one=http://127.0.0.1:9001/bucket/set/a", "--nodes=2"]
    good, bad = (
        site.submit(line, *flags, "--outputs=model=s3://bucket/runs/{id}", f"--env=CODE={code}")
        for code in (0, 1)
    )
    assert [site.ended(job)["state"] for job in (good, bad)] == ["completed", "failed"]
    assert {path.name: path.read_text() for path in store.folder.glob("bucket/runs/*/*")} == {
        "0": "alpha",
        "1": "alpha",
    }
    assert os.listdir(store.folder / "bucket/runs") == [str(good)]

    long_ago = "echo kept > $MUSTER_OUTPUT_MODEL/x; touch -d '9 days ago' $MUSTER_OUTPUT_MODEL/{,..}"
    refusal = site.refusal("run", "--outputs=model=/proc/none", "--", "bash", "-c", long_ago)
    site.output_of("true", "--nodes=2")  # After which each node looks through its cache again.
    assert open(re.search(r"outputs stay in (\S+)", refusal)[1] + "/model/x").read() == "kept\n"


def test_a_job_that_saves_when_it_is_stopped_sends_its_outputs_within_its_grace(site, store):
    line = "trap 'echo saved > $MUSTER_OUTPUT_MODEL/x; exit $CODE' TERM; echo >> up; sleep 999 & wait"
    jobs = [
        site.submit(line, f"--outputs=model={site.folder}/sent/{code}", f"--env=CODE={code}")
        for code in (0, 1)
    ]
    site.await_lines("up", 2)
    site.run("cancel", *jobs)
    messages = [site.ended(job)["attempts"][0]["tasks"][0]["message"] for job in jobs]
    assert ["outputs stay in" in message for message in messages] == [False, True]
    assert [path.read_text() for path in site.folder.glob("sent/*/x")] == ["saved\n"]


def test_the_jobs_of_a_pipeline_pass_data_through_a_place_of_that_run(site, store):
    place = {"data": f"{site.folder}/runs/{{pipeline}}"}
    jobs = [
        {"name": "make", "outputs": place, "command": "echo $MUSTER_PIPELINE_ID > $MUSTER_OUTPUT_DATA/x"},
        {"name": "use", "after": "make", "inputs": place, "command": "cat $MUSTER_INPUT_DATA/x"},
    ]
    site.run("pipeline", "submit", "-", "--wait", input=json.dumps({"name": "pass", "jobs": jobs}))
    assert site.run("logs", 3).stdout == (site.folder / "runs/1/x").read_text() == "1\n"
    assert "1 is a pipeline" in site.refusal("logs", 1)


def test_a_group_that_is_stopped_because_the_job_has_completed_sends_its_outputs(site, store):
    write = "echo > $MUSTER_OUTPUT_LOG/$MUSTER_GROUP; echo >> up"
    groups = [
        {"name": "actor", "command": f"{write}; sleep 999"},
        {"name": "learner", "command": f"{write}; {site.gate()}", "ends_job": "always"},
    ]
    (site.folder / "job.yaml").write_text(
        json.dumps({"groups": groups, "outputs": {"log": f"{site.folder}/sent"}})
    )
    job = int(site.run("submit", "-f", "job.yaml").stdout)
    site.await_lines("up", 2)
    site.open_gate()
    assert site.ended(job)["state"] == "completed"
    assert sorted(os.listdir(site.folder / "sent")) == ["actor", "learner"]


def test_workdir_ships_the_code_as_it_was_without_what_git_ignores(site, store):
    code = site.folder / "my code"
    code.mkdir()
    for name, text in {"run.sh": "ls -A; touch own; pwd", ".gitignore": "data", "data": "x" * 99}.items():
        (code / name).write_text(text)
    subprocess.run(["git", "init", "-q", code], check=True)
    (site.folder / "job.yaml").write_text(
        json.dumps({"workdir": ".", "command": "bash run.sh", "nodes": 2, "hold": True})
    )
    job = int(site.run("submit", "-f", "../job.yaml", cwd=code).stdout)
    digest = site.json("show", job)["spec"]["code"]
    shutil.rmtree(code)
    site.run("release", job)
    *names, place = site.run("logs", "-f", job, "--rank=1").stdout.splitlines()
    assert names == [".gitignore", "run.sh"] and place.endswith(f"run-{job}.1.1/code")
    eventually(lambda: not cached(site, "run"))
    assert "has sent no code" in site.refusal("submit", f"--code={digest}", "--", "true", user="games")

    (site.folder / "large").mkdir()
    (site.folder / "large/x").write_bytes(os.urandom(9 << 20))
    assert "packs to more than 8M" in site.refusal("submit", "--workdir=large", "--", "true")
    assert "no folder that was shipped" in site.refusal("submit", "--workdir=typo", "--", "true")
