"""Shares of GPUs, MIG, pinning and topology on live nodes. The GPUs are a stand-in library's."""

import os
from pathlib import Path

import pytest
from harness import ROOT, eventually

WHERE = "grep Cpus_allowed_list /proc/self/status | cut -f2"


@pytest.fixture
def driver(site):
    """The stand-in's state."""
    folder = site.folder / "driver"
    folder.mkdir(mode=0o777)
    return folder


@pytest.fixture
def node_with(site, stand_in_nvml, driver):
    def start(*flags, **settings):
        site.start_cluster(0)
        env = {**stand_in_nvml, "STAND_IN_STATE": str(driver), "STAND_IN_GPUS": "1", **settings}
        site.start_agent("n1", *flags, env=env)
        return site.json("nodes", "n1")

    return start


def restart(site, agent="n1", meanwhile=lambda: None):
    site.agents[agent].kill()
    site.await_node(agent, "down")
    meanwhile()
    site.agents[agent].start()
    site.await_node(agent, "idle", "busy")


def using(driver, gibibytes):
    """Shell that has the driver say that this process has that much on GPU 0."""
    return f"echo 0 {gibibytes * 1024} > {driver}/use.$BASHPID"


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_four_quarters_share_one_card_and_a_fifth_waits(site, node_with):
    node_with()
    facts = "echo $CUDA_VISIBLE_DEVICES $MUSTER_GPU_SHARE $MUSTER_GPU_MEMORY_MIB >> facts"
    jobs = [
        site.submit(f"{facts}; {site.gate(f'go{n}')}", "--gpus=0.25", "--cpus=0.1", "-m1G") for n in range(5)
    ]
    assert set(site.await_lines("facts", 4)) == {"GPU-00000000-1111-2222-3333-000000000000 0.25 20480"}
    assert [site.job(job)["state"] for job in jobs] == ["running"] * 4 + ["pending"]
    assert "0.25 of one GPU" in site.job(jobs[4])["reason"]["text"]
    assert "1/1" in site.run("nodes").stdout and "watched" in site.run("nodes").stdout

    site.open_gate("go2")
    site.await_lines("facts", 5)
    assert "0.25 of 0" in site.run("show", jobs[4]).stdout


def test_a_job_over_its_share_is_stopped_and_its_neighbour_is_not(site, node_with, driver):
    node_with()
    neighbour = site.submit(f"{using(driver, 40)}; echo >> up; {site.gate('end')}", "--gpus=0.5")
    child = f"({using(driver, 10)}; {site.gate('end')}) & wait"
    greedy = site.submit(f"{using(driver, 15)}; echo >> up; {site.gate()}; {child}", "--gpu-memory=20G")
    site.await_lines("up", 2)
    restart(site)  # Its next agent must go on watching.
    site.open_gate()

    job = site.ended(greedy)
    assert job["state"] == "failed" and job["attempts"][0]["tasks"][0]["ending"] == "over_gpu_share"
    assert "took 25G of its GPU's memory, and its share is 20G" in job["message"]
    site.open_gate("end")
    assert site.ended(neighbour)["state"] == "completed"


@pytest.mark.root
def test_mps_gets_the_limit_and_a_daemon_that_outlives_the_job(site, node_with):
    (site.folder / "bin").mkdir(mode=0o755)
    program = site.folder / "bin/nvidia-cuda-mps-control"
    program.write_bytes((ROOT / "tests/stand_in" / program.name).read_bytes())
    program.chmod(0o755)
    assert node_with(PATH=f"{program.parent}:/usr/bin:/bin")["share_limit"] == "mps"

    variables = "printenv CUDA_MPS_PINNED_DEVICE_MEM_LIMIT CUDA_MPS_PIPE_DIRECTORY >> seen"
    control = "cat $CUDA_MPS_PIPE_DIRECTORY/control >> seen"
    job = site.submit(
        f"trap '{control}; exit' TERM; {control}; {variables}; {site.gate()}",
        "--gpus=0.125",
        "--grace=1h",
        user="nobody",
    )
    daemon, limit, folder = site.await_lines("seen", 3)
    assert daemon.startswith("nobody GPU-") and limit == "0=10240MB"
    site.run("cancel", job)
    assert site.ended(job)["state"] == "cancelled", "the daemon must not make it wait out its grace"
    assert site.await_lines("seen", 4)[3] == daemon
    assert not Path(folder).exists()
    assert site.output_of("echo ${CUDA_MPS_PIPE_DIRECTORY-none}", "--gpus=1") == "none\n"


def test_instances_that_an_administrator_made_are_given_out_and_left_alone(site, node_with, driver):
    made = {"mode.0": "", "gi.0.0": "5", "ci.0.0": "3", "gi.0.4": "14", "ci.0.4": "1"}
    for name, text in made.items():
        (driver / name).write_text(text)
    assert node_with("--mig=true")["mig_profiles"] == ["4g.40gb", "2g.20gb"]
    assert site.output_of("echo $CUDA_VISIBLE_DEVICES", "--mig=2g.20gb") == "MIG-0-4\n"
    assert "there are 4g.40gb and 2g.20gb" in site.refusal("submit", "--mig=1g.10gb", "true")
    assert "can never run" in site.refusal("submit", "--gpus=1", "true")
    assert files_in(driver) == sorted(made)


def test_instances_are_made_on_demand_and_recovered_after_a_restart(site, node_with, driver):
    node_with("--mig=true")
    for name, profile in (("three", "3g.40gb"), ("two", "1g.20gb")):
        site.submit(f"echo $CUDA_VISIBLE_DEVICES > {name}; {site.gate(name + '.go')}", f"--mig={profile}")
    assert site.await_lines("three") == ["MIG-0-4"]
    site.await_lines("two")
    whole = site.submit(f"ls {driver} > whole; echo >> whole", "--gpus=1")
    assert (driver / "gi.0.4").read_text() == "9" and len(files_in(driver)) == 5

    def end_one():
        site.open_gate("two.go")
        eventually(lambda: any(path.stat().st_size for path in (site.folder / "n1/tasks").glob("*/2.1.0")))

    restart(site, meanwhile=end_one)
    assert files_in(driver) == ["ci.0.4", "gi.0.4", "mode.0"]
    assert site.json("nodes", "n1")["cards"][0]["mig_instances"] == [], "it is ours, not an administrator's"

    site.open_gate("three.go")
    assert site.ended(whole)["state"] == "completed"
    assert site.await_lines("whole") == [""], "the card must be whole again first"


def test_an_instance_is_not_forgotten_while_the_driver_is_away(site, node_with, driver):
    node_with("--mig=true")
    job = site.submit(f"echo > up; {site.gate()}", "--mig=3g.40gb")
    site.await_lines("up")
    restart(site, meanwhile=lambda: site.agents["n1"].env.update(STAND_IN_NO_DRIVER="1"))
    site.open_gate()
    site.ended(job)
    restart(site, meanwhile=lambda: site.agents["n1"].env.pop("STAND_IN_NO_DRIVER"))
    assert files_in(driver) == []


def test_a_card_that_will_not_be_partitioned_still_runs_other_work_and_loses_no_job(site, node_with, driver):
    node_with("--mig=true")
    (driver / "busy.0").touch()
    job = site.submit("true", "--mig=1g.10gb")
    eventually(lambda: "could not make a 1g.10gb instance" in site.run("nodes").stdout)
    assert site.output_of("echo whole", "--gpus=1") == "whole\n"
    (driver / "busy.0").unlink()
    site.run("node", "resume", "n1")
    assert site.ended(job)["state"] == "completed"


@pytest.fixture
def two_sockets():
    """Has hwloc see CPUs 0 and 1 as two NUMA nodes."""
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    return {"HWLOC_SYNTHETIC": "numa:2 pu:1", "STAND_IN_GPUS": "2"}


def test_a_job_is_pinned_to_the_cpus_beside_its_gpu(site, node_with, two_sockets):
    assert node_with(**two_sockets)["pins_cpus"]
    first = site.submit(f"{WHERE} > first; {site.gate()}", "--gpus=1")
    assert site.await_lines("first") == ["0"]
    assert site.output_of(WHERE, "--gpus=0.25") == "1\n"
    restart(site)
    assert site.output_of(WHERE, "--cpus=1") == "1\n", "the next agent must know that CPU 0 is taken"
    site.open_gate()
    site.ended(first)

    site.submit(site.gate("end"), "--gpus=1", "--cpus=0.001", "-m1G")
    assert site.output_of(WHERE, "--gpus=1") == "1\n"


@pytest.mark.parametrize("flag", ["--cpus=64", "--pin-cpus=false"])
def test_cpus_that_are_only_declared_are_not_pinned(site, node_with, two_sockets, flag):
    assert not node_with(flag, **two_sockets)["pins_cpus"]
    assert site.output_of("nproc", "--cpus=1") == f"{len(os.sched_getaffinity(0))}\n"


def test_nvlink_domains_are_found_and_used_unasked(site, stand_in_nvml):
    site.start_cluster(0)
    for number, clique in enumerate([7, 9, 7, 9, 9], 1):
        site.start_agent(f"n{number}", env={**stand_in_nvml, "STAND_IN_CLIQUE": str(clique)})
    assert site.json("nodes", "n1")["labels"] == {"nvlink": "ab" + "00" * 15 + ".7"}
    job = site.ended(site.submit("true", "--gpus=8"))
    assert [task["node"] for task in job["attempts"][0]["tasks"]] == ["n1", "n3"]
    assert "1 NVLink domain: as tight as can be" in site.run("show", job["id"]).stdout
    assert "no nvlink has more than 3" in site.refusal("submit", "--gpus=16", "--within=nvlink", "true")


def test_slurms_topology_is_imported_drawn_and_reloaded(site):
    conf = site.folder / "topology.conf"
    conf.write_text("SwitchName=s1 Nodes=n[1,3]\nSwitchName=s2 Nodes=n2\nSwitchName=top Switches=s[1-2]\n")
    site.start_cluster(4, "topology_file: topology.conf")
    site.submit(site.gate(), "--gpus=16", "--within=leaf")
    rows = [line.split() for line in site.run("nodes", "--topology").stdout.splitlines()]
    assert ["├─", "leaf", "s1", "0/2", "0/16", "n[1,3]"] in rows
    assert ["└─", "leaf", "s2", "1/1", "8/8", "n2", "n2"] in rows
    assert "n4: it has no label 'leaf', and so is a leaf of its own" in site.run("nodes").stdout

    waiting = site.submit("true", "--gpus=16", "--within=spine")
    assert site.job(waiting)["reason"]["code"] == "topology"
    conf.write_text("SwitchName=s1 Nodes=n[1,3]\nSwitchName=s2 Nodes=n[2,4\n")
    assert "topology.conf:2:" in site.refusal("config", "reload")
    conf.write_text("SwitchName=s1 Nodes=n[1,3]\nSwitchName=s2 Nodes=n[2,4]\nSwitchName=top Switches=s[1-2]")
    site.run("config", "reload")
    assert site.ended(waiting)["state"] == "completed"


def test_a_job_is_moved_to_make_room_and_resumes(site):
    site.start_cluster(2, "defragment: true")
    saver = f"echo $MUSTER_ATTEMPT $MUSTER_NODE >> runs; {site.gate('end')}"
    moved = site.submit(saver, "--gpus=2", "--checkpoint=1m")
    short = site.submit(site.gate(), "--gpus=6")
    site.submit(site.gate("end"), "--gpus=4")
    site.await_lines("runs")
    site.open_gate()
    site.ended(short)

    assert site.output_of("echo $MUSTER_NODE", "--gpus=8") == "n1\n"
    assert site.await_lines("runs", 2) == ["1 n1", "2 n2"]
    assert site.job(moved)["attempts"][0]["outcome"] == "moved"


def test_an_odd_split_is_warned_of_and_stranded_gpus_are_reported(site):
    site.start_cluster(3)
    warning = site.run("submit", "--hold", "--gpus=9", "true").stderr
    assert "9 GPUs split evenly only over 3 nodes, 3 on each; 10 would fit on 2" in warning
    site.submit(site.gate(), "--cpus=48", "-m1G")
    assert "Stranded: 6 GPUs (6 short of CPUs)" in site.run("nodes").stdout
