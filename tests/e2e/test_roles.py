"""Who may do what."""

import json
import re

import pytest
from harness import eventually

pytestmark = pytest.mark.root

# Accounts that every Debian has.
ACCOUNTS = {
    "no role": "lp",
    "viewer": "man",
    "user": "games",
    "owner": "nobody",
    "manager": "sys",
    "operator": "bin",
    "admin": "daemon",
}
CONFIG = {
    "default_role": "none",
    "queues": [{"name": "lab", "queues": [{"name": "vision"}]}, {"name": "other"}],
    "roles": [
        {"role": "viewer", "users": ["man"]},
        {"role": "user", "users": ["games"], "groups": ["nogroup"]},
        {"role": "queue_manager", "users": ["sys"], "queue": "lab"},
        {"role": "operator", "users": ["bin"]},
        {"role": "administrator", "users": ["daemon"]},
    ],
}

ADMINS = {"admin"}
OPERATORS = ADMINS | {"operator"}
MANAGERS = OPERATORS | {"manager"}
USERS = MANAGERS | {"user", "owner"}
VIEWERS = USERS | {"viewer"}
PEOPLE = VIEWERS | {"no role"}
ITS_OWN = {"owner", "its job"}
JOBS = {"its job", "another job"}
EVERYONE = PEOPLE | JOBS | {"join token", "nobody at all"}

# {job} is the owner's, and runs in `vision`.
WHO_MAY = {
    "submitJob": USERS | JOBS,
    "tryJob": USERS,
    "listJobs": VIEWERS,
    "listRows": VIEWERS | JOBS,
    "followEvents": VIEWERS,
    "getJob": VIEWERS | {"its job"},
    "explainJob": VIEWERS,
    "readOutput": ADMINS | ITS_OWN,
    "updateJob": MANAGERS | {"owner"},
    "holdJob": MANAGERS | {"owner"},
    "releaseJob": MANAGERS | {"owner"},
    "cancelJob": MANAGERS | ITS_OWN,
    "cancelJobs": USERS | JOBS,
    "signalJob": MANAGERS | ITS_OWN,
    "requeueJob": MANAGERS | ITS_OWN,
    "cancelStep": MANAGERS | ITS_OWN,
    "suspendJob": MANAGERS,
    "resumeJob": MANAGERS,
    "noteCheckpoint": ADMINS | ITS_OWN,
    "startStep": ADMINS | ITS_OWN,
    "attachToStep": ADMINS | ITS_OWN,
    "endStep": ADMINS | ITS_OWN,
    "finishJob": ADMINS | ITS_OWN,
    "getSite": VIEWERS | JOBS,
    "listQueues": VIEWERS,
    "listReservations": VIEWERS,
    "createReservation": OPERATORS,
    "deleteReservation": OPERATORS,
    "listNodes": VIEWERS,
    "getNode": VIEWERS,
    "drainNode": OPERATORS,
    "resumeNode": OPERATORS,
    "clearNode": OPERATORS,
    "declareNodeLost": OPERATORS,
    "rebootNodes": OPERATORS,
    "removeNode": OPERATORS,
    "revokeNode": ADMINS,
    "getJoin": ADMINS,
    "revokeJoinTokens": ADMINS,
    "connectAgent": {"join token"},
    "reloadConfig": ADMINS,
    "rotateKey": ADMINS,
    "listAudit": ADMINS,
    "getOverview": VIEWERS,
    "getMetrics": VIEWERS,
    "getCapacity": VIEWERS,
    "replayHistory": OPERATORS,
    "getUsage": VIEWERS,
    "getUsageAsCsv": VIEWERS,
    "listBudgets": VIEWERS,
    "getMap": VIEWERS,
    "getTimeline": VIEWERS,
    "getHistory": VIEWERS,
    "getGauges": VIEWERS,
    "createTicket": VIEWERS,
    "beginSession": set(),  # It takes a header that no form can send.
    "endSession": PEOPLE,
    "getBrowserSignIn": EVERYONE,
    "checkHealth": EVERYONE,
    "checkReadiness": EVERYONE,
    "getStatus": PEOPLE | JOBS,
    "getOpenApi": PEOPLE | JOBS,
    "createToken": VIEWERS,
    "listTokens": PEOPLE,
    "revokeToken": PEOPLE,
    "getSignInPlace": EVERYONE,
    "signIn": set(),  # It takes the identity provider's token.
    "listSecrets": USERS,
    "setSecret": USERS,
    "deleteSecret": USERS,
    "applyService": USERS,
    "listServices": VIEWERS,
    "getService": VIEWERS,
    "scaleService": USERS,
    "rollBackService": USERS,
    "deleteService": USERS,
    "getTraefikConfiguration": VIEWERS,
    "submitPipeline": USERS,
    "listPipelines": VIEWERS,
    "getPipeline": VIEWERS,
    "cancelPipeline": USERS,
    "rerunPipeline": USERS,
    "applySchedule": USERS,
    "listSchedules": VIEWERS,
    "pauseSchedule": USERS,
    "resumeSchedule": USERS,
    "deleteSchedule": USERS,
    "sendCode": USERS | JOBS,
    "getCode": ADMINS | ITS_OWN,
    "forwardPort": ADMINS | ITS_OWN,
    "listPools": VIEWERS,
    "retryPool": OPERATORS,
    "getGrid": VIEWERS,
    "listClusters": VIEWERS,
    "askClusters": USERS,
    "withdrawJobs": USERS,
}
BODIES = {
    "submitJob": {"command": "true", "hold": True},
    "tryJob": {"command": "true"},
    "signalJob": {"signal": "CONT"},
    "startStep": {"tasks": 1, "overlap": True},
    "cancelStep": {"step": 99},
    "endStep": {"step": 99, "end": {"exit_code": 0}},
    "finishJob": {"exit_code": 0},
    "cancelJobs": {"jobs": ["999999"]},
    "setSecret": {"value": "v"},
}


def running_job(site, user, name):
    """Its id and its token."""
    line = f"echo $MUSTER_JOB_TOKEN > {name}.token; exec sleep 999"
    job = site.submit(line, "--queue=vision", "--cpus=0.1", "--grace=0s", user=user)
    return job, site.await_lines(f"{name}.token")[0]


def test_every_route_lets_in_just_those_whom_the_table_names(site):
    site.start_cluster(1, json.dumps(CONFIG))
    operations = {
        entry["operationId"]: (method.upper(), path)
        for path, methods in site.api("GET", "/openapi.json")[1]["paths"].items()
        for method, entry in methods.items()
    }
    assert operations.keys() == WHO_MAY.keys(), "each route needs a row"

    tokens = {who: site.token(f"--user={account}") for who, account in ACCOUNTS.items()}
    tokens |= {"nobody at all": None, "another job": running_job(site, "games", "other")[1]}
    job = None
    found = {name: set() for name in operations}
    for name, (method, path) in operations.items():
        for who in sorted(EVERYONE):
            if job is None:
                job, tokens["its job"] = running_job(site, "nobody", f"{name}-{who.replace(' ', '')}")
            if who == "join token":
                tokens[who] = site.api("GET", "/v1/join")[1]["token"]
            target = re.sub(r"{\w+}", "none", path.replace("{job}", str(job)))
            status, answer = site.over_tcp(tokens[who], method, target, BODIES.get(name))
            assert status < 500, (name, who, answer)
            if status not in (401, 403):
                found[name].add(who)
            if status == 200 and name in ("cancelJob", "requeueJob", "finishJob"):
                site.api("POST", f"/v1/jobs/{job}/cancel")
                job = None
            if status == 200 and name == "suspendJob":
                site.api("POST", f"/v1/jobs/{job}/resume")
    assert found == WHO_MAY


def test_a_managers_reach_ends_at_their_branch_and_short_of_a_jobs_insides(site):
    site.start_cluster(1, json.dumps(CONFIG))
    inside, outside = (
        site.submit("echo hunter2", "--hold", f"--queue={queue}", user="nobody")
        for queue in ("vision", "other")
    )
    site.run("update", inside, "--priority=7", user="sys")
    site.run("scontrol", "update", f"JobId={inside}", "TimeLimit=5", "Nice=2", user="sys")
    assert site.job(inside)["time"] == "5m"
    assert "no job" in site.refusal("cancel", outside, user="sys")
    site.run("scancel", outside, user="sys", check=False)
    assert "not open to sys" in site.refusal("update", inside, "--queue=other", user="sys")
    manager = site.token("--user=sys")
    assert site.over_tcp(manager, "POST", f"/v1/jobs/{inside}/update", {"output": ".bashrc"})[0] == 403
    for user in ("sys", "bin"):
        assert site.json("show", inside, user=user)["spec"] is None
        assert str(site.folder) not in site.run("scontrol", "show", "job", inside, user=user).stdout
    assert [job["id"] for job in site.json("jobs", user="sys")] == [inside]
    site.run("scancel", inside, user="sys")
    assert [site.job(job)["state"] for job in (inside, outside)] == ["cancelled", "pending"]


def test_a_manager_cannot_move_or_rename_a_job_to_get_at_it(site):
    roles = [
        {"role": "queue_manager", "users": ["sys"]},
        {"role": "administrator", "users": ["sys"], "queue": "b"},
    ]
    site.start_cluster(1, json.dumps({"queues": [{"name": name} for name in "abc"], "roles": roles}))
    site.run("secret", "set", "key", input="x", user="nobody")
    plain = site.submit("true", "--hold", "--output={name}.out", user="nobody")
    secretive = site.submit("true", "--hold", "--secrets=KEY=key", user="nobody")
    assert "could read it" in site.refusal("update", plain, "--queue=b", user="sys")
    assert "part of its paths" in site.refusal("update", plain, "--name=.bashrc", user="sys")
    assert "secrets" in site.refusal("update", secretive, "--queue=c", user="sys")
    site.run("update", plain, "--queue=c", user="sys")


def test_only_an_administrator_undoes_a_revocation(site):
    site.start_cluster(1, json.dumps({"roles": [{"role": "operator", "users": ["sys"]}]}), tcp=True)
    site.run("node", "revoke", "n1")
    for action in ("resume", "remove"):
        assert "only an administrator" in site.refusal("node", action, "n1", user="sys")
    site.daemons[-1].kill()


def test_a_token_takes_those_that_it_made_with_it(cluster):
    first, other = (cluster.json("token", "create") for _ in range(2))
    child = cluster.token(env=cluster.remote(first["token"]))
    grandchild = cluster.token(env=cluster.remote(child))
    cluster.run("token", "revoke", first["id"])
    assert [cluster.over_tcp(token, "GET", "/v1/jobs")[0] for token in (child, grandchild)] == [401, 401]
    assert [token["id"] for token in cluster.json("token", "list")] == [other["id"]]


def test_one_who_sees_few_of_many_ended_jobs_gets_a_short_page_and_misses_none(site):
    site.start_cluster(1, json.dumps({"private_jobs": True, "queues": [{"name": "a"}, {"name": "b"}]}))
    array = site.submit("true", "--hold", "--array=1-10000")
    for first in (1, 5001):
        site.api("POST", "/v1/cancel", {"jobs": [f"{array}_{first + at}" for at in range(5000)]})
    ended, live = (site.submit("true", "--hold", "--queue=b") for _ in range(2))
    site.run("cancel", ended)
    token = site.token("--queue=b")
    page = site.over_tcp(token, "GET", "/v1/jobs?all&limit=10")[1]
    assert page["jobs"] == [] and page["next"]
    rest = site.over_tcp(token, "GET", f"/v1/jobs?all&limit=10&after={page['next']}")[1]
    assert [job["id"] for job in rest["jobs"]] == [ended, live] and rest["next"] is None


def test_a_queue_says_who_may_submit_and_at_what_priority(site):
    queues = [
        {"name": "closed", "allow": {"users": ["daemon"]}, "queues": [{"name": "inner"}]},
        {"name": "open", "max_priority": 5},
    ]
    grant = {"role": "user", "users": ["games"], "queue": "open", "max_priority": 50}
    site.start_cluster(1, json.dumps({"queues": queues, "roles": [grant]}))
    assert "queue 'inner' is not open to nobody" in site.refusal(
        "submit", "-q", "inner", "true", user="nobody"
    )
    assert site.job(site.submit("true", user="daemon"))["queue"] == "inner"
    job = site.submit("true", "--hold", "--priority=5", user="nobody")
    assert site.job(job)["queue"] == site.job(site.sbatch("true", user="nobody"))["queue"] == "open"

    assert "at most 5" in site.refusal("submit", "--priority=6", "true", user="nobody")
    assert "at most 5" in site.refusal("update", job, "--priority=6", user="nobody")
    assert "not open" in site.refusal("update", job, "--queue=inner", user="nobody")
    site.submit("true", "--priority=50", user="games")
    assert "at most 50" in site.refusal("submit", "--priority=51", "true", user="games")
    site.run("update", job, "--priority=99")


def test_private_jobs_are_hidden_from_other_users_on_every_path(site):
    site.start_cluster(1, json.dumps({"private_jobs": True, "roles": [{"role": "viewer", "users": ["man"]}]}))
    site.ended(site.submit("true", user="games"))
    ended = site.ended(site.submit("true", "--name=hidden", user="nobody"))["id"]
    live = site.submit(site.gate(), "--name=hidden", user="nobody")

    for command in (
        ["jobs", "--all"],
        ["jobs", "--user=nobody"],
        ["squeue"],
        ["sacct", "-a"],
        ["scontrol", "show", "job"],
    ):
        assert "hidden" not in site.run(*command, user="games").stdout
        assert "hidden" in site.run(*command, user="man").stdout
    for job in (ended, live):
        for command in ("show", "why", "logs", "wait", "cancel"):
            assert f"no job {job}" in site.refusal(command, job, user="games")
    assert [job["id"] for job in site.json("jobs", "--all", user="games")] == [1]

    token = site.token("--user=games")
    with site.request("GET", "/v1/events", headers={"Authorization": f"Bearer {token}"}) as stream:
        site.open_gate()
        site.ended(live)
        own = site.submit("true", "--hold", user="games")
        jobs = (json.loads(line[5:]) for line in stream if line.startswith(b'data: {"id"'))
        assert next(jobs)["id"] == own


def test_a_token_can_be_narrowed_and_expires(site):
    site.start_cluster(1, "queues: [{name: a}, {name: b}]\nmax_token_lifetime: 1h")
    elsewhere = site.submit("true", "--hold", "--queue=a")
    viewer, in_b = site.remote(site.token("--role=viewer")), site.remote(site.token("--queue=b"))
    assert len(site.json("jobs", env=viewer)) == 1 and site.json("jobs", env=in_b) == []
    for command in (
        ["cancel", elsewhere],
        ["node", "drain", "n1"],
        ["token", "create"],
        ["submit", "-q", "a", "true"],
    ):
        site.refusal(*command, env=viewer)
        site.refusal(*command, env=in_b)
    assert site.job(site.submit("true", env=in_b))["queue"] == "b"
    assert len(site.json("token", "list", env=viewer)) == 1

    assert "up to 1h" in site.refusal("token", "create", "--expires=2h")
    shorter = site.json("token", "create", "--expires=30m")
    assert site.json("token", "create", env=site.remote(shorter["token"]))["expires"] == shorter["expires"]
    brief = site.remote(site.token("--expires=1s"))
    eventually(lambda: "has expired" in site.run("jobs", env=brief, check=False).stderr)


def test_revoking_a_token_ends_its_stream_of_events(cluster):
    token = cluster.token()
    with cluster.request("GET", "/v1/events", headers={"Authorization": f"Bearer {token}"}) as stream:
        cluster.run("token", "revoke", token)
        assert b"data" not in stream.fp.read()


def test_two_users_can_neither_read_signal_enter_nor_submit_as_each_other(cluster):
    line = f"echo $$ > pid; echo $PASSWORD; {cluster.gate()}"
    job = cluster.submit(line, user="nobody", env={"PASSWORD": "hunter2"})
    pid = cluster.await_lines("pid")[0]
    for command in (
        ["logs", job],
        ["signal", job, "--signal=KILL"],
        ["exec", job, "--", "true"],
        ["srun", f"--jobid={job}", "--overlap", "true"],
        ["requeue", job],
        ["submit", f"--near={job}", "true"],
        ["token", "create", "--user=nobody"],
    ):
        assert "hunter2" not in cluster.refusal(*command, user="games")
    cluster.run("scancel", job, user="games", check=False)

    prying = f"cat /proc/{pid}/environ n1/output/* server/muster.db n1/agent.json; kill -9 {pid}; id -un"
    assert cluster.output_of(f"({prying}) 2>/dev/null", user="games", env={"USER": "nobody"}) == "games\n"
    assert "unknown key 'user'" in str(cluster.api("POST", "/v1/jobs", {"command": "true", "user": "nobody"}))
    assert cluster.job(job)["state"] == "running"


@pytest.mark.parametrize(
    "flags, line",
    [
        (["--output=link"], "echo x"),
        (["--error=link", "--truncate-output"], "echo x >&2"),
        (["--output=into/new"], "echo x"),
        (["--checkpoint=1m", "--checkpoint-dir=into/new"], "true"),
        (["--input=link"], "cat"),
        (["--output=mine", "--dialect=slurm", "--time=1s"], "ln -sf link mine; sleep 99"),
        ([], "srun --output=link echo x"),
    ],
)
def test_root_follows_no_link_for_a_user(site, flags, line):
    site.start_cluster(1)
    (site.folder / "private").mkdir(mode=0o700)
    (site.folder / "private/file").write_text("root's\n")
    (site.folder / "link").symlink_to("private/file")
    (site.folder / "into").symlink_to("private")
    job = site.submit(f"export SLURM_JOB_ID=$MUSTER_JOB_ID; {line}", *flags, user="nobody")
    assert site.ended(job)["state"] != "completed"
    assert "root's" not in site.run("logs", job, user="nobody", check=False).stdout
    assert {path.name: path.read_text() for path in (site.folder / "private").iterdir()} == {
        "file": "root's\n"
    }
