"""Pools that grow and shrink, their providers, and spot notices."""

import base64
import json
import os
import signal
import subprocess
import time
from email.utils import formatdate

import pytest
from harness import ROOT, Daemon, eventually, is_alive
from mock_service import serving

LOCAL = ROOT / "providers/local"


def pool(name="cloud", **more):
    shape = {"max_nodes": 3, "gpus": "h100:8", "cpus": 64, "memory": "512G", "price": 36}
    return {"name": name, "provider": "local", **shape, "boot_time": "1s", "wait": "0s", "idle": "1s", **more}


def config(*pools, **more):
    return json.dumps({"pools": list(pools), **more})


def provider(site, name, on_create):
    """The local provider, with some shell in the place of its `create`. There, `create` is the real one."""
    path = site.folder / name
    path.write_text(
        f"#!/bin/bash\ncd {site.folder}\ncreate() {{ {LOCAL} create; }}\n"
        f'[ $1 = create ] || exec {LOCAL} "$@"\n{on_create}\n'
    )
    path.chmod(0o755)
    return str(path)


def machines(site):
    """The agents that the local provider has running."""
    pids = []
    for file in site.folder.glob("server/pools/*/*/pid"):
        try:
            pids.append(int(file.read_text()))
        except (FileNotFoundError, ValueError):
            pass
    return [pid for pid in pids if is_alive(pid)]


def status(site, name="cloud"):
    return next(each for each in site.api("GET", "/v1/pools")[1]["pools"] if each["name"] == name)


def await_nothing_left(site, name="cloud"):
    eventually(lambda: not any(status(site, name)[key] for key in ("up", "starting", "stopping")), "no node")
    eventually(lambda: not machines(site), "no machine")


def await_reason(site, job, text):
    eventually(lambda: text in (site.job(job)["reason"] or {}).get("text", ""), f"a reason with {text!r}")


@pytest.fixture(autouse=True)
def no_machine_outlives_the_test(site):
    yield
    site.shut_down()
    for home in site.folder.glob("server/pools/*"):
        env = {**site.env, "MUSTER_STATE": str(site.folder / "server"), "MUSTER_POOL": home.name}
        ids = "".join(f"{machine.name}\n" for machine in home.iterdir())
        subprocess.run([LOCAL, "delete"], input=ids, text=True, env=env, check=True, timeout=60)


def test_a_full_cluster_overflows_runs_a_gang_and_shrinks_to_nothing(site):
    site.start_cluster(1, config(pool(), currency="EUR"))
    own = site.submit(site.gate(), "--gpus=8")
    assert "can never run" in site.refusal("submit", "--gpus=40", "--", "true")
    assert not machines(site)

    gang = site.submit(f"echo $MUSTER_NODE_RANK >> ranks; {site.gate('done')}", "--gpus=16")
    assert sorted(site.await_lines("ranks", 2)) == ["0", "1"]
    assert [task["node"] for task in site.job(gang)["attempts"][0]["tasks"]] == ["cloud-1", "cloud-2"]
    assert len(machines(site)) == 2
    assert site.words("pools")[1].startswith("cloud on-demand 2 0 0 0 0-3 36.00 EUR")

    with site.request("GET", "/metrics") as metrics:
        assert b'muster_pool_nodes{pool="cloud",phase="up"} 2\n' in metrics.read()

    before = status(site)["bill"]
    eventually(lambda: site.run("whatif", check=False).returncode == 0)  # A period has at least a second.
    assert before < site.json("whatif")["real"]["pool_bill"] < status(site)["bill"]

    site.open_gate("done")
    assert site.ended(gang)["state"] == "completed"
    await_nothing_left(site)
    assert site.job(own)["state"] == "running"
    assert site.json("nodes", "cloud-1")["state"] == "off"
    (charged,) = [row for row in site.json("usage", "--by=pool")["rows"] if row["cost"]]
    assert 0 < charged["cost"] < status(site)["bill"]
    assert site.json("whatif")["real"]["pool_bill"] == pytest.approx(status(site)["bill"], rel=0.01)
    assert {"createMachines", "deleteMachines"} <= {record["action"] for record in site.audit()}


@pytest.mark.parametrize("moment", ["before", "between", "after"])
def test_a_server_that_is_killed_while_it_creates_leaks_no_machine(site, moment):
    made = {"before": ":", "between": "head -1 | create", "after": "create"}[moment]
    stalling = f"[ -e killed ] && {{ create; exit; }}; {made}; echo >> creating; {site.gate('killed')}"
    site.start_cluster(0, config(pool(provider=provider(site, "slow", stalling))))
    gang = site.submit("true", "--gpus=16")
    site.await_lines("creating")
    site.server.kill()
    site.open_gate("killed")
    site.server.start()
    site.await_server()
    assert site.ended(gang)["state"] == "completed"
    await_nothing_left(site)
    assert status(site)["started"] == 2


def test_a_machine_that_the_server_does_not_know_is_deleted(site):
    site.start_cluster(0, config(pool()))
    stray = site.folder / "server/pools/cloud/stray"
    stray.mkdir(parents=True)
    machine = Daemon(site, "stray", ["flock", "--no-fork", stray / "lock", "sleep", "600"])
    (stray / "pid").write_text(str(machine.process.pid))
    eventually(lambda: subprocess.run(["flock", "-n", stray / "lock", "true"]).returncode)
    site.run("config", "reload")
    eventually(lambda: machine.process.poll() is not None, "its end")


def test_a_machines_token_is_good_once_and_for_its_own_node(site):
    site.start_cluster(0, config(pool(provider=provider(site, "telling", "tee -a lines | create"))))
    job = site.submit(site.gate(), "--gpus=8")
    eventually(lambda: site.job(job)["state"] == "running")
    join = site.json("node", "join-command")
    used = site.await_lines("lines")[0].split()[2]

    def refusal(name, token):
        where = ["--server", join["server"], "--token", token, "--state", site.folder / f"{name}-again"]
        return site.refusal("agent", "--name", name, *where)

    assert "has been used" in refusal("cloud-2", used)
    assert "has been used" in refusal("n9", used)
    assert "cloud-1" in refusal("cloud-1", used)
    assert "belongs to pool 'cloud'" in refusal("cloud-3", join["token"])
    assert site.job(job)["state"] == "running"


def test_no_configuration_may_lose_sight_of_a_machine_and_its_end_is_its_tasks_too(site):
    site.start_cluster(0, config(pool()))
    job = site.submit(f"echo $$ >> pids; {site.gate()}", "--gpus=8")
    task = int(site.await_lines("pids")[0])
    others = {"forgotten": config(), "keep `provider: local`": config(pool(settings={"dir": "/x"}))}
    for cause, other in others.items():
        site.config.write_text(other)
        assert cause in site.refusal("config", "reload")
    site.config.write_text(config(pool(gpus="h100:4")))
    assert "other GPUs" in site.refusal("config", "reload")
    site.server.stop()
    for cause, other in others.items():
        site.config.write_text(other)
        assert cause in site.refusal("server", "--state", site.folder / "server", "--config", site.config)
    site.config.write_text(config(pool()))
    site.server.start()
    site.await_server()
    site.await_node("cloud-1", "busy")

    os.kill(*machines(site), signal.SIGKILL)
    site.await_lines("pids", 2)
    assert not is_alive(task)
    site.open_gate()
    assert site.ended(job)["state"] == "completed"


def test_bad_providers_are_backed_off_and_the_next_pool_is_tried(site):
    faults = {
        "full": ('echo InsufficientInstanceCapacity for "$(head -1)" >&2; exit 1', {}),
        "hanging": (site.gate("never"), {"timeout": "2s"}),
        "half": ("head -1 | create", {"join_within": "4s"}),
    }
    pools = [
        pool(name, price=price, provider=provider(site, name, script), **more)
        for price, (name, (script, more)) in enumerate(faults.items(), 1)
    ]
    site.start_cluster(0, config(*pools, pool(provider=provider(site, "good", f"{site.gate()}; create"))))
    gang = site.submit("true", "--gpus=16")
    await_reason(site, gang, "pool 'cloud' is starting 2 nodes")
    why = " ".join(site.run("why", gang).stdout.split())
    assert "InsufficientInstanceCapacity" in why and "2s" in why and "did not join within 4s" in why
    assert "full-1 join-m...)" in why
    site.open_gate()
    assert site.ended(gang)["attempts"][0]["tasks"][0]["node"] == "cloud-1"
    for name in ["cloud", *faults]:
        await_nothing_left(site, name)
    site.run("pool", "retry", "half")
    assert status(site, "half")["retry_at"] is None
    assert "no such pool" in site.refusal("pool", "retry", "other")


def test_the_ipmi_template_powers_an_idle_node_down_and_up(site):
    ipmitool = site.folder / "bin/ipmitool"
    ipmitool.parent.mkdir()
    ipmitool.write_text(
        f'#!/bin/bash\ncd {site.folder}\n[ "${{@: -1}}" = status ] || {{ echo "$*" >> orders; exit; }}\n'
        '[ -e is-off ] && echo "Chassis Power is off" || echo "Chassis Power is on"\n'
    )
    ipmitool.chmod(0o755)
    site.env["PATH"] += f":{ipmitool.parent}"
    site.start_cluster(1)
    racks = {
        "name": "racks",
        "nodes": "n1",
        "wait": "0s",
        "idle": "1s",
        "provider": str(ROOT / "examples/pools/ipmi"),
    }
    site.reconfigure({"pools": [{**racks, "settings": {"user": "admin", "password_file": "/secret"}}]})
    assert site.await_lines("orders")[0] == "-I lanplus -H n1-bmc -U admin -f /secret chassis power soft"
    site.agents["n1"].stop()
    site.open_gate("is-off")
    site.await_node("n1", "off")
    assert site.words("sinfo", "-h", "-o", "%t") == ["idle~"]

    job = site.submit("true", "--gpus=8")
    eventually(lambda: site.await_lines("orders")[-1].endswith("power on"))
    (site.folder / "is-off").unlink()
    site.agents["n1"].start()
    assert site.ended(job)["state"] == "completed"


@pytest.mark.root
@pytest.mark.namespaces
def test_the_ec2_provider_rents_and_returns_machines(site, conda, offline):
    """moto boots nothing, so the test starts the agent that a machine's user data would."""
    programs = conda("aws")
    site.env |= {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key"}
    moto = Daemon(site, "moto", [*offline, programs / "moto_server", "-H", "127.0.0.1", "-p", "5000"])
    eventually(lambda: ":5000" in subprocess.check_output([*offline, "ss", "-ltn"], text=True))
    where = {"region": "us-east-1", "endpoint_url": "http://127.0.0.1:5000"}

    def ec2(*words):
        flags = ["--region", where["region"], "--endpoint-url", where["endpoint_url"], "--output", "json"]
        return json.loads(
            subprocess.check_output([*offline, programs / "aws", "ec2", *words, *flags], env=site.env)
        )

    def instances():
        return [each for group in ec2("describe-instances")["Reservations"] for each in group["Instances"]]

    ec2("run-instances", "--image-id=ami-12c6146b")  # Somebody else's.
    settings = {
        **where,
        "aws": str(programs / "aws"),
        "image": "ami-12c6146b",
        "instance_type": "p5.48xlarge",
    }
    site.start_server(config(pool(provider="ec2", spot=True, settings=settings)), prefix=offline)
    site.await_server()
    job = site.submit("true", "--gpus=8", "--spot")
    eventually(lambda: site.json("nodes", "cloud-1")["machine"]["created"], "the machine")
    (ours,) = [each for each in instances() if each.get("Tags")]
    assert (ours["InstanceType"], ours["InstanceLifecycle"]) == ("p5.48xlarge", "spot")

    found = ec2("describe-instance-attribute", "--attribute=userData", "--instance-id", ours["InstanceId"])
    words = base64.b64decode(found["UserData"]["Value"]).decode().splitlines()[-1].split()
    token = {"MUSTER_JOIN_TOKEN": words[words.index("muster") - 1].rpartition("=")[2]}
    agent = Daemon(
        site, "agent", [*offline, *words[words.index("muster") :], "--state", site.folder / "a"], token
    )
    assert site.ended(job)["state"] == "completed"
    await_nothing_left(site)
    assert sorted(each["State"]["Name"] for each in instances()) == ["running", "terminated"]
    agent.kill()
    moto.kill()


def aws_metadata(request, is_due):
    if request.command == "PUT":
        return (200, "t0ken") if request.headers["X-aws-ec2-metadata-token-ttl-seconds"] else (400, "")
    if request.headers["X-aws-ec2-metadata-token"] != "t0ken":
        return 401, ""
    if request.path != "/latest/meta-data/spot/instance-action" or not is_due:
        return 404, ""
    return 200, {"action": "terminate", "time": time.strftime("%FT%TZ", time.gmtime(time.time() + 120))}


def gcp_metadata(request, is_due):
    if (request.path, request.headers["Metadata-Flavor"]) != (
        "/computeMetadata/v1/instance/preempted",
        "Google",
    ):
        return 403, ""
    return 200, "TRUE" if is_due else "FALSE"


def azure_metadata(request, is_due):
    if request.headers["Metadata"] != "true":
        return 400, ""
    if request.path.startswith("/metadata/instance/compute/name?"):
        return 200, "vm7"
    not_before = formatdate(time.time() + 30, usegmt=True)
    return 200, {
        "Events": [
            {"EventType": "Preempt", "Resources": ["vm7" if is_due else "vm8"], "NotBefore": not_before}
        ]
    }


@pytest.mark.parametrize(
    "cloud, metadata", [("aws", aws_metadata), ("gcp", gcp_metadata), ("azure", azure_metadata)]
)
def test_a_notice_makes_a_job_save_and_resume_elsewhere(site, cloud, metadata):
    with serving(lambda request: metadata(request, (site.folder / "notice").exists())) as url:
        once = provider(site, "once", "[ ! -e notice ] && create")
        spot = pool("spot", price=1, spot=True, notice={"cloud": cloud, "url": url}, provider=once)
        site.start_cluster(0, config(spot, pool()))
        line = (
            "saved=$MUSTER_CHECKPOINT_DIR/step; [ -e $saved ] && exec cat $saved; "
            f"trap 'echo resumed at 7 > $saved; exit' USR1; echo >> up; {site.gate()}"
        )
        flags = ["--spot", "--gpus=8", "--retries=0", "--checkpoint=1h", "--checkpoint-signal=USR1"]
        job = site.submit(line, *flags, "--warn-target=program")
        site.await_lines("up")
        site.open_gate("notice")
        ended = site.ended(job)
    attempts = [(attempt["tasks"][0]["node"], attempt["outcome"]) for attempt in ended["attempts"]]
    assert attempts == [("spot-1", "preempted"), ("cloud-1", "completed")]
    assert status(site, "spot")["reclaimed"] == 1
    assert "resumed at 7" in site.run("logs", job).stdout
