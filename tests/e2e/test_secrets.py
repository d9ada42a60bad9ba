"""Secrets reach their jobs, and nothing else."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import eventually

SECRET = "correct horse battery"


@pytest.mark.root
def test_a_secret_reaches_its_job_and_appears_nowhere_else(site):
    site.start_cluster(1, tcp=True)
    site.run("secret", "set", "hf", input=f"\ufeff{SECRET}\r\n", user="nobody")
    (site.folder / "key").write_bytes(b"\0\xff\r\n")
    site.run("secret", "set", "key.bin", "--file=key", user="nobody")
    site.api("PUT", "/v1/secrets/x", {SECRET: "mistaken"})
    line = f"""printenv TOKEN | rev > got; muster step -- printenv TOKEN | rev >> got
               cp $MUSTER_SECRETS_DIR/key.bin copy; chmod u+w $MUSTER_SECRETS_DIR/key.bin && touch grown
               muster submit --hold true; echo $MUSTER_SECRETS_DIR > folder; {site.gate()}"""
    job = site.submit(line, "--secrets=TOKEN=hf", "--secret-files=key.bin", user="nobody")
    folder = Path(site.await_lines("folder")[0])
    assert (
        site.await_lines("got") == [SECRET[::-1]] * 2 and (site.folder / "copy").read_bytes() == b"\0\xff\r\n"
    )
    assert not (site.folder / "grown").exists()
    assert "denied" in site.run("run", "cat", folder / "key.bin", user="games", check=False).stderr
    assert "has a secret 'hf'" in site.refusal("submit", "--secrets=TOKEN=hf", "true", user="games")

    shown = [
        site.run(*command, "--json", user="nobody").stdout for command in (["show", job], ["secret", "list"])
    ]
    assert SECRET not in "".join(shown) + site.run("audit", "export").stdout
    assert [secret["name"] for secret in json.loads(shown[1])] == ["hf", "key.bin"]
    for path in site.folder.rglob("*"):
        assert not path.is_file() or SECRET.encode() not in path.read_bytes(), path
    site.open_gate()
    eventually(lambda: not folder.exists())


@pytest.mark.root
def test_a_queues_secret_is_its_managers_to_set_and_its_jobs_to_have(site):
    queues = [{"name": "lab", "queues": [{"name": "vision"}]}, {"name": "other"}]
    site.start_cluster(
        1,
        json.dumps(
            {"queues": queues, "roles": [{"role": "queue_manager", "users": ["sys"], "queue": "lab"}]}
        ),
    )
    for user, queue in (("nobody", "lab"), ("sys", "other")):
        assert "only a manager" in site.refusal("secret", "set", "s3", "-q", queue, input="x", user=user)
    site.run("secret", "set", "s3", "-q", "lab", input="the lab's", user="sys")
    site.server.kill()
    site.server.start()
    site.await_server()

    asking = ("printenv S3", "--secrets=S3=s3", "--queue=vision")
    assert site.output_of(*asking, user="nobody") == "the lab's\n"
    held = site.submit(*asking, "--hold", user="games")
    assert "has a secret 's3'" in site.refusal("update", held, "--queue=other", user="games")
    site.run("secret", "set", "s3", input="mine", user="nobody")
    assert site.output_of(*asking, user="nobody") == "mine\n"
    site.run("secret", "delete", "s3", "-q", "lab", user="sys")
    site.run("release", held)
    assert "has a secret 's3'" in site.ended(held)["message"]


def test_a_secret_opens_only_under_its_key_and_its_own_name(site):
    site.start_cluster(1)
    for name in ("a", "b"):
        site.run("secret", "set", name, input=name * 8)
    site.server.stop()
    with closing(sqlite3.connect(site.folder / "server/muster.db")) as store, store:
        record = store.execute("SELECT record FROM secrets WHERE name = 'a'").fetchone()[0]
        store.execute("UPDATE secrets SET record = json_set(?, '$.name', 'b') WHERE name = 'b'", [record])
    site.server.start()
    site.await_server()
    assert "another key" in site.refusal("run", "--secrets=B=b", "true")
    assert site.output_of("echo $A", "--secrets=A=a") == "aaaaaaaa\n"
    (site.folder / "server/secrets.key").unlink()
    assert "key for secrets is missing" in site.refusal("run", "--secrets=A=a", "true")


def test_the_sites_command_is_asked_once_for_a_gang_and_holds_up_nobody(site):
    vault = f"""echo $MUSTER_SECRET $MUSTER_QUEUE >> {site.folder}/asked; echo {SECRET} >&2
                case $MUSTER_SECRET in slow) {site.gate()};; missing) exit 1;; esac; echo from vault"""
    site.start_cluster(2, json.dumps({"secrets": {"command": vault, "timeout": "1m"}}))
    slow = site.submit("touch ran", "--secrets=X=slow")
    site.await_lines("asked")
    assert site.output_of("echo $X", "--secrets=X=db", "--gpus=2", "--nodes=2") == "from vault\n" * 2
    assert site.await_lines("asked") == ["slow default", "db default"]
    site.run("cancel", slow)
    assert site.ended(slow)["state"] == "cancelled"
    site.open_gate()
    failed = site.ended(site.submit("true", "--secrets=X=missing"))
    assert failed["message"] == "the site's command did not give the secret 'missing'"
    assert SECRET not in site.server.log.read_text() and not (site.folder / "ran").exists()
