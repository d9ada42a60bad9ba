"""The audit trail."""

import hashlib
import json
import sqlite3
from contextlib import closing

import pytest
from harness import eventually


def tamper(site, *statements):
    site.server.stop()
    with closing(sqlite3.connect(site.folder / "server/muster.db")) as store, store:
        for statement in statements:
            store.execute(*statement)
    site.server.start()
    site.await_server()


@pytest.fixture
def history(site):
    site.start_cluster(1)
    for _ in range(3):
        site.run("cancel", site.submit("true", "--hold"))
    return site


@pytest.mark.root
def test_each_change_and_refusal_says_who_what_when_and_from_where(site):
    site.start_cluster(1, tcp=True)
    token = site.json("token", "create", "--user=games")
    on_node = {"MUSTER_SERVER": f"unix:{site.folder}/n1/muster.sock"}
    job = site.submit("echo hunter2", "--hold", "--name=train", user="nobody", env=on_node)
    site.refusal("cancel", job, env=site.remote(token["token"]))
    site.over_tcp(token["token"], "GET", f"/v1/jobs/{job}/output")
    site.over_tcp("guess", "GET", "/v1/jobs")
    site.run("scancel", job, job, user="nobody")
    site.api("POST", "/v1/cancel", {"jobs": [job] * 100})
    site.run("node", "drain", "n1", "--reason=fan")
    site.server.kill()
    site.server.start()
    site.await_server()

    records = [record for record in site.audit() if record["action"] not in ("getJoin", "startServer")]
    fields = ("user", "credential", "from", "action", "subject", "refusal")
    assert [tuple(record[key] for key in fields) for record in records] == [
        ("", "join token", "127.0.0.1", "connectAgent", "n1", None),
        ("root", "socket", "socket", "createToken", token["id"], None),
        ("nobody", "node's word", "node n1", "submitJob", "1", None),
        ("games", f"token {token['id']}", "127.0.0.1", "cancelJob", "1", "forbidden"),
        ("games", f"token {token['id']}", "127.0.0.1", "readOutput", "1", "forbidden"),
        ("", "", "127.0.0.1", "listJobs", "", "unauthenticated"),
        ("nobody", "socket", "socket", "cancelJobs", "1", None),
        ("root", "socket", "socket", "drainNode", "n1", None),
    ]
    assert (
        abs(records[2]["time"] - site.job(job)["submit"]) < 1
        and "'train' in queue default" in records[2]["detail"]
    )
    assert "hunter2" not in json.dumps(records) and token["token"].split("-")[1] not in json.dumps(records)
    for flags, count in [
        (["--refused"], 3),
        (["--user=games"], 2),
        (["--subject=1", "--limit=3"], 3),
        (["--text=fan"], 1),
        (["--until=1h"], 0),
    ]:
        assert len(site.audit(*flags)) == count, flags
    assert "refused: job 1 belongs to nobody" in site.run("audit", "--since=1h").stdout


@pytest.mark.parametrize(
    "statement, finding",
    [
        (
            "UPDATE audit SET record = replace(record, 'cancelJob', 'holdJob') WHERE record LIKE '%\"2\"%'",
            "does not match its hash",
        ),
        (
            "UPDATE audit SET time_ms = time_ms + 86400000 WHERE number = 3",
            "record 3: it is filed under another",
        ),
        ("DELETE FROM audit WHERE number = 4", "record 4: record 5 stands in its place"),
        ("DELETE FROM audit WHERE number = 1", "record 1: record 2 stands in its place"),
        ("DELETE FROM audit WHERE number > 5", "record 6"),
    ],
)
def test_an_edited_or_missing_record_is_found(history, statement, finding):
    assert "are intact" in history.run("audit", "verify").stdout
    tamper(history, [statement])
    assert finding in history.refusal("audit", "verify")


def test_a_chain_that_was_made_anew_is_found_by_a_head_kept_elsewhere(history):
    head = history.run("audit", "verify").stdout.split()[-1]
    history.submit("true")
    history.run("audit", "verify", "--head", head)
    tamper(history, ["DELETE FROM audit"], ["DELETE FROM settings WHERE name = 'audit_head'"])
    for _ in range(int(head.split(":")[0])):
        history.api("GET", "/v1/join")
    history.run("audit", "verify")
    assert "has been rewritten" in history.refusal("audit", "verify", "--head", head)


def test_an_export_can_be_checked_by_muster_and_by_anyone(history):
    export = history.run("audit", "export").stdout
    for line in export.splitlines():
        entry, text = json.loads(line), line[len('{"record":') : line.rindex(',"previous"')]
        assert hashlib.sha256((entry["previous"] + text).encode()).hexdigest() == entry["hash"]
    history.submit("true")
    export += history.run("audit", "export", f"--after={entry['record']['number']}").stdout

    file = history.folder / "trail.jsonl"
    file.write_bytes(("\ufeff" + export.replace("\n", "\r\n")).encode())
    assert history.run("audit", "verify", file).stdout == history.run("audit", "verify").stdout
    file.write_text(export.replace("cancelJob", "holdJob", 1))
    assert "does not match its hash" in history.refusal("audit", "verify", file)


def test_old_records_are_pruned_and_the_rest_still_verify(history):
    history.reconfigure({"keep_audit": "1s", "keep_ended": "1s"})
    eventually(lambda: len(history.audit()) == 1)
    assert "are intact" in history.run("audit", "verify").stdout


def test_a_flood_of_refusals_does_not_flood_the_store(site):
    site.start_cluster(0)
    for _ in range(300):
        site.over_tcp("guess", "GET", "/v1/jobs")
    assert 100 <= len(site.audit("--refused", "--limit=1000")) <= 200
