"""Who a job runs as, within which limits, and who may touch it."""

import json
import pwd
import re
import resource
import subprocess
from pathlib import Path

import pytest
from harness import as_user, eventually

pytestmark = pytest.mark.root


def cgroup_folders(listing):
    """Those of muster's that a copy of /proc/PID/cgroup names."""
    names = set(re.findall(r"muster-\w+/[\w-]+$", listing, re.MULTILINE))
    return [path for name in names for path in Path("/sys/fs/cgroup").glob(f"**/{name}")]


@pytest.mark.namespaces
def test_a_job_has_its_owners_identity_and_groups(site):
    groups = site.folder / "group"
    groups.write_text(Path("/etc/group").read_text() + "lab:x:4242:nobody\n")
    site.start_cluster(0)
    site.start_agent(
        "n1", prefix=["unshare", "-m", "sh", "-c", 'mount --bind "$0" /etc/group && exec "$@"', groups]
    )
    nobody = pwd.getpwnam("nobody")
    lines = site.output_of("id -u; id -G; grep CapEff /proc/self/status; echo ok >/dev/stdout", user="nobody")
    assert lines.splitlines() == [str(nobody.pw_uid), f"{nobody.pw_gid} 4242", "CapEff:\t" + "0" * 16, "ok"]


def test_a_job_gets_the_highest_limits_that_the_agent_can_give(site):
    site.start_cluster(0)
    site.start_agent("n1", prefix=["prlimit", "--nofile=1024:", "--memlock=65536:"])
    files, locked = site.output_of("ulimit -n; ulimit -l", user="nobody").split()
    assert int(files) >= min(131072, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    if any("locked memory" in warning for warning in site.json("nodes", "n1")["warnings"]):
        assert int(locked) * 1024 == resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    else:
        assert locked == "unlimited"


def test_a_kill_for_memory_is_reported_with_the_figures(cluster, limits_enforced):
    job = cluster.ended(cluster.submit("python3 -c 'bytearray(300 << 20)'; echo goes on", "--memory=64M"))
    assert job["state"] == "failed" and job["attempts"][0]["tasks"][0]["ending"] == "out_of_memory"
    assert re.search("ran out of memory: it reached 6.*M, and its limit is 64M", job["message"])

    job = cluster.ended(cluster.submit("python3 -c 'bytearray(40 << 20)'", "--memory=128M"))
    assert job["state"] == "completed" and 40 << 20 < job["peak_memory_bytes"] < 128 << 20


def test_a_job_has_a_cgroup_of_its_own_that_goes_with_it(cluster, limits_enforced):
    job = cluster.submit(
        f"cat /proc/self/cgroup > x; mv x cgroup; {cluster.gate()}", "--cpus=0.25", "--memory=1G"
    )
    folders = cgroup_folders("\n".join(cluster.await_lines("cgroup")))

    def setting(*names):
        return [
            (folder / name).read_text().split()[0]
            for folder in folders
            for name in names
            if (folder / name).exists()
        ]

    assert setting("cpu.max", "cpu.cfs_quota_us") == ["25000"]
    assert setting("memory.max", "memory.limit_in_bytes") == [str(1 << 30)]
    cluster.open_gate()
    cluster.run("wait", job)
    eventually(lambda: not any(folder.exists() for folder in folders))
    for agent in cluster.agents.values():
        agent.stop()
    eventually(lambda: not any(folder.parent.exists() for folder in folders))


def test_paths_are_opened_with_the_owners_rights(cluster):
    secret = cluster.folder / "secret"
    secret.write_text("root's\n")
    secret.chmod(0o600)
    assert "Permission denied" in cluster.refusal("run", "--output", secret, "true", user="nobody")

    job = cluster.submit("rm mine; ln -s secret mine; false", "--output=mine", user="nobody")
    cluster.ended(job)
    assert "Permission denied" in cluster.refusal("logs", job, user="nobody")
    assert secret.read_text() == "root's\n"


def test_output_is_not_read_through_procfs(cluster):
    job = cluster.submit("rm mine; ln -s /proc/self/fd/1 mine", "--output=mine")
    cluster.ended(job)
    assert "cannot open" in cluster.refusal("logs", job)


def test_secrets_stay_out_of_listings_and_command_lines(site):
    site.start_cluster(1, tcp=True)
    assert "join-" not in Path(f"/proc/{site.agents['n1'].process.pid}/cmdline").read_text()
    assert site.job(site.submit("PASSWORD=hunter2 true"))["name"] == "bash"


def test_one_user_cannot_take_all_of_the_servers_descriptors(site):
    site.start_server(prefix=["prlimit", "--nofile=128"])
    site.await_server()
    hoard = "import socket, sys\nheld = [socket.socket(socket.AF_UNIX) for _ in range(200)]\n"
    hoard += (
        "for each in held: each.connect(sys.argv[1])\nprint(held[-1].recv(1), flush=True); sys.stdin.read()"
    )
    command = [*as_user("nobody"), "/usr/bin/python3", "-c", hoard, site.socket]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as hoarder:
        assert hoarder.stdout.readline() == "b''\n"
        site.run("status", user="daemon")


def test_a_user_can_touch_only_their_own_jobs(cluster):
    job = cluster.submit("echo $PASSWORD", "--hold", user="nobody", env={"PASSWORD": "hunter2"})
    for command in ("cancel", "hold", "release"):
        assert "belongs to nobody" in cluster.refusal(command, job, user="daemon")
    assert cluster.json("show", job, user="daemon")["spec"] is None
    assert "hunter2" not in cluster.run("show", "--json", job, user="nobody").stdout
    cluster.run("release", job, user="nobody")
    assert "belongs to nobody" in cluster.refusal("logs", "-f", job, user="daemon")
    assert cluster.run("logs", "-f", job).stdout == "hunter2\n"


def test_running_the_cluster_is_for_administrators(site):
    site.start_cluster(1, "admins: [daemon]")
    for command in (
        ["node", "drain", "n1"],
        ["node", "join-command"],
        ["config", "reload"],
        ["token", "create", "--user=root"],
    ):
        assert "administrator" in site.refusal(*command, user="nobody")
        site.run(*command, user="daemon")
    joining = ["agent", "--state", site.folder / "mine", "--server", site.env["MUSTER_SERVER"]]
    assert "needs the join token" in site.refusal(*joining, user="nobody")
    for private in (
        "server/muster.db",
        "server/muster.db-wal",
        "n1/agent.json",
        "n1/output",
        "n1/supervisors",
    ):
        assert (site.folder / private).stat().st_mode & 0o077 == 0


def test_a_token_stands_for_its_user_until_it_is_revoked(cluster):
    token = cluster.json("token", "create", user="nobody")
    remote = {"MUSTER_SERVER": cluster.json("status")["address"], "MUSTER_TOKEN": token["token"]}
    cluster.server.kill()
    cluster.server.start()
    cluster.await_server()
    assert cluster.output_of("id -un", env=remote) == "nobody\n"
    assert token["token"].split("-")[1].split(".")[1].encode() not in b"".join(
        path.read_bytes() for path in cluster.folder.glob("server/muster.db*")
    )
    assert cluster.json("token", "list", user="daemon") == []
    assert "no token" in cluster.refusal("token", "revoke", token["id"], user="daemon")
    cluster.run("token", "revoke", token["id"], user="nobody")
    assert "revoked" in cluster.refusal("jobs", env=remote)


def test_a_jobs_token_is_good_for_itself_and_for_submitting(cluster):
    other = cluster.submit("true", "--hold", user="nobody")
    job = cluster.submit(f"echo $MUSTER_JOB_TOKEN > token; {cluster.gate()}", user="nobody")
    token = cluster.await_lines("token")[0]
    inside = {"MUSTER_SERVER": cluster.json("status")["address"], "MUSTER_JOB_TOKEN": token}

    assert cluster.json("show", job, env=inside)["id"] == job
    assert cluster.job(cluster.submit("true", env=inside))["user"] == "nobody"
    for command in (["show", other], ["cancel", other], ["wait", other], ["jobs"], ["token", "create"]):
        assert "token" in cluster.refusal(*command, env=inside)
    assert "not follow it" in cluster.refusal("run", "true", env=inside)
    forged = {**inside, "MUSTER_JOB_TOKEN": token.replace(f"job-{job}.", f"job-{other}.")}
    assert "token is wrong" in cluster.refusal("status", env=forged)
    cluster.open_gate()
    cluster.run("wait", job)
    assert "has ended" in cluster.refusal("status", env=inside)


def test_a_node_vouches_for_ordinary_users_only(site):
    site.start_cluster(1, "admins: [daemon]", tcp=True)
    on_node = {"MUSTER_SERVER": f"unix:{site.folder}/n1/muster.sock"}
    assert site.output_of("id -un", user="nobody", env=on_node) == "nobody\n"
    assert "not for root" in site.refusal("jobs", env=on_node)
    assert not site.json("status", user="daemon", env=on_node)["admin"]
    assert "can't be made through a node" in site.refusal("token", "create", user="daemon", env=on_node)

    status = json.loads(site.output_of("muster status --json"))
    assert (status["user"], status["admin"]) == ("root", False)


def test_an_agent_without_root_serves_its_own_user_and_says_so(site):
    site.start_cluster(0)
    site.start_agent("n1", prefix=as_user("nobody"), tcp=True)
    table = site.run("nodes").stdout
    assert "memory and CPU limits are not enforced" in table and "only the jobs of nobody" in table
    assert "must run as root to serve several users" in site.refusal("submit", "true", user="daemon")

    site.output_of("(setsid sleep 60 & echo $! > pid); id -un", user="nobody")
    assert not Path("/proc", site.await_lines("pid")[0]).exists()
