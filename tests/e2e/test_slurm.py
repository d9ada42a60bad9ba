"""Slurm's commands, on two nodes of 64 CPUs and 8 declared GPUs."""

import json
import shutil

import pytest
from harness import ROOT, eventually, is_alive


def test_sbatch_runs_a_script_once_with_its_options_and_variables(cluster):
    script = "#!/bin/bash -f\r\n#SBATCH -N2 -n3 --gpus-per-task=1 -o logs/%x.%4j\r\n#SBATCH -J ../a\r\n"
    script += (
        'echo "$1" $SLURM_{JOB_NODELIST,TASKS_PER_NODE,GPUS_ON_NODE} ${PET_NNODES:-none}\r\n#SBATCH -N9\r\n'
    )
    (cluster.folder / "job.sh").write_bytes(script.encode())
    result = cluster.run("sbatch", "--wait", "job.sh", "a b")
    assert result.stdout == "Submitted batch job 1\n"
    assert "job.sh:5: this #SBATCH line" in result.stderr
    assert (cluster.folder / "logs/.._a.0001").read_text() == "a b n[1-2] 2,1 2 none\n"


def test_a_script_has_the_variables_that_templates_count_on(cluster):
    login = ["env", "-u", "TMPDIR", "HOSTNAME=login"]
    line = "printenv TMPDIR HOSTNAME ENVIRONMENT SLURM_MEM_PER_CPU"
    job = cluster.sbatch(line, "-W", "-c2", "-wn2", "-o", "out", "--qos=", "--array=", prefix=login)
    per_cpu = cluster.job(job)["attempts"][0]["tasks"][0]["memory_bytes"] // 2 >> 20
    assert (cluster.folder / "out").read_text().split() == ["/tmp", "n2", "BATCH", str(per_cpu)]


def test_a_job_and_a_step_have_the_stack_limit_of_whoever_asked(cluster):
    show = "bash -c 'ulimit -s'"
    line = f"ulimit -s; ulimit -Ss 32768; srun {show}; srun --propagate=CORE {show} | grep -c 32768; true"
    cluster.sbatch(line, "-W", "-o", "out", prefix=["prlimit", f"--stack={16 << 20}:"])
    assert (cluster.folder / "out").read_text().split() == ["16384", "32768", "0"]
    assert cluster.output_of("ulimit -s", "--ulimit=stack=12M") == "12288\n"
    assert "not a limit" in cluster.refusal("submit", "--ulimit=heap=1G", "--", "true")


def test_a_script_for_another_scheduler_is_not_run_without_what_it_asks_for(cluster):
    script = "#!/bin/sh\n#PBS -l nodes=2\n"
    assert "sbatch:2: muster can't honour #PBS" in cluster.refusal("sbatch", input=script + "true\n")
    assert "warning" in cluster.run("sbatch", input=script + "#SBATCH -N2\ntrue\n").stderr
    assert cluster.run("sbatch", "--ignore-pbs", input=script + "true\n").stderr == ""


def test_listings_of_steps_priorities_and_derived_exit_codes(cluster):
    job = cluster.sbatch(f"srun bash -c 'exit 5'; srun bash -c '{cluster.gate()}'", "-A", "MyLab")
    held = cluster.sbatch("true", "-H", "-N2", "-G2")
    assert cluster.words("squeue", "-h", "-A", "MYLAB", "-o", "%i %a %Q") == [f"{job} mylab 1"]
    assert cluster.words("squeue", "-hj", held, "-O", "Priority,tres-per-node,HetJobID") == ["0 N/A N/A"]
    assert cluster.words("squeue", "-s")[0] == "STEPID NAME PARTITION USER TIME NODELIST"
    cluster.open_gate()
    cluster.ended(job)
    assert cluster.words("sacct", "-nXj", job, "-o", "ExitCode,DerivedExitCode") == ["0:0 5:0"]
    assert cluster.words("sacctmgr", "-nP", "show", "qos", "format=name,maxwall,maxtrespu") == ["normal||"]


def test_what_cannot_be_honoured_is_refused_by_name_and_queues_nothing(cluster):
    for option, words in [
        ("--tmp=1G", "can't honour --tmp"),
        ("--partition=mian", "Invalid partition"),
        ("--constraint=[a|b]", "square brackets"),
        ("--qos=high", "Invalid qos"),
        ("--ntasks=200", "never"),
        ("--mem-per=1G", "ambiguous"),
    ]:
        assert words in cluster.refusal("sbatch", option, "--wrap=true")
    assert cluster.json("jobs", "--all") == []


def test_a_command_line_that_cannot_be_read_has_slurms_status(cluster):
    for words, status in [
        (["sbatch", "--nonsense", "--wrap=true"], 255),
        (["sbatch", "--time=soon", "--wrap=true"], 255),
        (["srun", "--exclusive=x", "true"], 255),
        (["salloc", "--mem=lots", "true"], 255),
        (["sbatch", "-n", "none", "--wrap=true"], 1),
        (["sbatch", "-p", "none", "--wrap=true"], 1),
        (["squeue", "--nonsense"], 1),
    ]:
        assert cluster.run(*words, check=False).returncode == status, words


def test_scontrol_lays_a_waiting_job_out_anew(cluster):
    job = cluster.sbatch("echo $SLURM_{NTASKS,CPUS_PER_TASK,JOB_NODELIST,GPUS_ON_NODE}", "-H", "-n2")
    changes = ["NumTasks=3", "CPUsPerTask=4", "Gres=gpu:2", "ExcNodeList=n1", "StdOut=new.%j"]
    cluster.run("scontrol", "update", f"JobId={job}", *changes)
    assert cluster.words("squeue", "-ho", "%C %b %x") == ["12 gres:gpu:2 n1"]
    cluster.run("scontrol", "release", job)
    assert cluster.await_lines(f"new.{job}") == ["3 4 n2 2"]


def test_listings_have_the_batch_step_gpu_indices_and_units(cluster):
    job = cluster.sbatch(f"srun bash -c 'echo >up; {cluster.gate()}'", "--gpus=2", "--mem=1536M")
    cluster.await_lines("up")
    assert cluster.words("squeue", "-hs", "-o", "%i") == [f"{job}.0", f"{job}.batch"]
    assert f"StepId={job}.batch" in cluster.run("scontrol", "show", "step", f"{job}.batch").stdout
    assert ":2(IDX:0-1)" in cluster.run("scontrol", "-d", "show", "job", job).stdout
    assert cluster.words("sacct", "-nXP", "--units=G", "-o", "ReqMem,MaxPages") == ["1.50G|"]
    assert cluster.words("sinfo", "-hN", "-S", "-N", "-o", "%N") == ["n2", "n1"]


def test_partitions_accounts_and_qos_stand_for_node_sets_queues_and_priorities(site):
    site.start_cluster(
        config="node_sets: [{name: a, nodes: n1}, {name: b, nodes: n2, max_time: 1h}]\n"
        "queues: [{name: vision}, {name: speech}]\nresources: {matlab: 2}\n"
        "slurm: {default_partition: b, qos: {high: 10}}"
    )
    queue = site.job(site.sbatch("true", "-H", "-A", "speech", "--qos=high", "--nice=3", "-L", "matlab:2"))
    assert (queue["node_set"], queue["queue"], queue["priority"]) == ("b", "speech", 7)
    assert queue["spec"]["groups"][0]["resources"] == {"matlab": 2}
    project = site.job(site.sbatch("true", "-H", "-p", "a", "-A", "grant7"))
    assert (project["node_set"], project["queue"], project["project"]) == ("a", "vision", "grant7")
    assert site.words("sinfo", "-h", "-o", "%P %l %N") == ["a infinite n1", "b* 1:00:00 n2"]
    assert site.words("sshare", "-U", "-n", "--format", "Account%256") == ["vision", "speech"]
    assert site.words("sacctmgr", "-nP", "list", "qos", "format=name,priority") == ["high|10", "normal|0"]


def test_squeue_folds_arrays_sorts_and_keeps_names_on_their_line(cluster):
    array = cluster.sbatch(cluster.gate(), "--array=0-8:2%1", "-J", "sweep")
    held = cluster.sbatch("true", "-H", "-J", "x\ny")
    cluster.run("scancel", f"{array}_4")
    assert cluster.words("squeue", "-h", "-o", "%i %t %r %j") == [
        f"{array}_[2,6-8:2%1] PD JobArrayTaskLimit sweep",
        f"{held} PD JobHeldUser x?y",
        f"{array}_0 R None sweep",
    ]
    assert cluster.words(
        "squeue", "-hr", "-n", "sweep", "-t", "all", "-S", "-i", "-O", "ArrayTaskID,State"
    ) == [
        "8 PENDING",
        "6 PENDING",
        "4 CANCELLED",
        "2 PENDING",
        "0 RUNNING",
    ]


def test_sacct_has_attempts_and_steps_after_a_restart(cluster):
    line = '[ "$SLURM_RESTART_COUNT" ] || { scontrol requeue $SLURM_JOB_ID; sleep 60; }; srun -n2 false; true'
    job = cluster.sbatch(line, "-N2", "--open-mode=append")
    assert cluster.ended(job)["state"] == "completed"
    cluster.server.kill()
    cluster.server.start()
    cluster.await_server()
    assert cluster.words("sacct", "-nPD", "-j", job, "-o", "JobID,State,Exit,NodeList") == [
        f"{job}|REQUEUED|0:15|n[1-2]",
        f"{job}.batch|CANCELLED|0:15|n1",
        f"{job}|COMPLETED|0:0|n[1-2]",
        f"{job}.batch|COMPLETED|0:0|n1",
        f"{job}.0|FAILED|1:0|n[1-2]",
    ]
    assert "DUE TO JOB REQUEUE" in (cluster.folder / f"slurm-{job}.out").read_text()


def test_scancel_signals_steps_or_the_script_and_cancels_by_filter(cluster):
    task = f"trap 'echo task >>got' USR1; echo >up; {cluster.gate()}"
    job = cluster.sbatch(f"trap 'echo script >>got' USR1; srun bash -c \"{task}\" & wait; wait")
    held = cluster.sbatch("true", "-H")
    cluster.await_lines("up")
    cluster.run("scancel", "-s", "USR1", job)
    cluster.await_lines("got")
    cluster.run("scancel", "-b", "-s", "USR1", job)
    assert cluster.await_lines("got", 2) == ["task", "script"]
    cluster.run("scancel", "--me", "-t", "pending")
    assert (cluster.job(job)["state"], cluster.job(held)["state"]) == ("running", "cancelled")


def test_scontrol_changes_jobs_nodes_and_reservations(cluster):
    job = cluster.sbatch("true", "--begin=now+1hour", "-t", "5")
    cluster.run("scontrol", "update", f"JobId={job}", "TimeLimit+=10", "Comment=two words")
    assert {"TimeLimit=00:15:00", "Reason=BeginTime"} <= set(
        cluster.run("scontrol", "show", "job", job).stdout.split()
    )
    cluster.run("scontrol", "update", "job", job, "starttime=now")
    assert cluster.ended(job)["comment"] == "two words"

    cluster.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=fan")
    assert cluster.words("sinfo", "-hR", "-o", "%N %T %E") == ["n1 drained fan"]
    cluster.run("scontrol", "update", "NodeName=n1", "State=RESUME")
    user = cluster.json("status")["user"]
    cluster.run("scontrol", "create", "reservation", "res=demo", "nodes=n2", f"users={user}", "duration=60")
    assert cluster.words("srun", "--reservation=demo", "printenv", "SLURMD_NODENAME") == ["n2"]
    cluster.run("scontrol", "delete", "ReservationName=demo")
    assert cluster.json("reservation", "list") == []


def test_suspend_freezes_a_job_between_the_calls_of_the_hook(site):
    hook = site.folder / "hook"
    hook.write_text(f'#!/bin/sh\necho "$1 $MUSTER_JOB_ID $2" >>{site.folder}/calls\n')
    hook.chmod(0o755)
    site.start_cluster(nodes=1, config=f"suspend_hook: {hook}")
    job = site.sbatch("echo $$ >pid; exec sleep 600")
    (pid,) = site.await_lines("pid")

    def state():
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().split()[2]

    site.run("scontrol", "suspend", job)
    eventually(lambda: state() == "T")
    assert site.words("squeue", "-ho", "%T") == ["SUSPENDED"]
    site.run("scontrol", "resume", job)
    assert site.await_lines("calls", 2) == [f"suspend {job} {pid}", f"resume {job} {pid}"]
    assert state() != "T"


def test_srun_passes_streams_binds_gpus_and_gives_the_highest_status(cluster):
    line = "read word; echo $word $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES; exit $SLURM_PROCID"
    options = ["-l", "-N2", "-n4", "-m", "cyclic", "--gpus-per-task=2"]
    result = cluster.run("srun", *options, "bash", "-c", line, input="hi\n", check=False)
    assert sorted(result.stdout.splitlines()) == [
        "0: hi n1 0,1",
        "1: hi n2 0,1",
        "2: hi n1 2,3",
        "3: hi n2 2,3",
    ]
    assert result.returncode == 3
    assert cluster.ended(1)["exit_code"] == 3


def test_kill_on_bad_exit_lets_the_other_tasks_clean_up(cluster):
    (cluster.folder / "task").write_text(
        "if [ $SLURM_PROCID = 1 ]; then trap 'echo saved; exit 0' TERM; touch ready; fi\n"
        "until [ $SLURM_PROCID = 0 -a -e ready ]; do sleep 0.02; done; exit 3\n"
    )
    result = cluster.run("srun", "-n2", "-K", "bash", "task", check=False)
    assert (result.returncode, result.stdout) == (3, "saved\n")


def test_srun_takes_more_nodes_than_it_names_if_its_tasks_need_them(cluster):
    cluster.sbatch("srun -w n2 printenv SLURMD_NODENAME | sort", "-W", "-N2", "-n2", "-o", "out")
    assert (cluster.folder / "out").read_text() == "n1\nn2\n"
    assert "SLURM_HOSTFILE" in cluster.refusal("srun", "true", env={"SLURM_HOSTFILE": "hosts"})


def test_srun_carries_any_bytes_both_ways(cluster):
    data = bytes(range(256)) * 8192
    assert cluster.run("srun", "cat", input=data, text=False).stdout == data


def test_steps_queue_for_what_others_have(cluster):
    step = f"srun --exact -n1 --gpus=1 bash -c 'echo $CUDA_VISIBLE_DEVICES >>seen; {cluster.gate()}'"
    job = cluster.sbatch(f"for i in 1 2 3; do {step} & done; wait", "-n3", "--gpus=2")
    assert "temporarily disabled" in cluster.await_lines(f"slurm-{job}.out")[0]
    assert sorted(cluster.await_lines("seen", 2)) == ["0", "1"]
    cluster.open_gate()
    assert cluster.ended(job)["state"] == "completed"
    assert len(cluster.await_lines("seen")) == 3


def test_a_killed_srun_takes_its_job_with_it(cluster):
    with cluster.popen("srun", "bash", "-c", "echo $$; exec sleep 600") as srun:
        pid = srun.stdout.readline().strip()
        srun.kill()
    assert cluster.ended(1)["state"] == "cancelled"
    assert not is_alive(pid)


def test_a_cancelled_jobs_tasks_get_one_signal_and_their_grace(cluster):
    task = f"trap 'echo term >>got' TERM; echo >>up; {cluster.gate()}; echo saved >>got"
    job = cluster.sbatch(f'srun bash -c "{task}"', "-N2")
    cluster.await_lines("up", 2)
    cluster.run("scancel", job)
    cluster.await_lines("got", 2)
    cluster.open_gate()
    assert cluster.ended(job)["state"] == "cancelled"
    assert sorted(cluster.await_lines("got")) == ["saved", "saved", "term", "term"]


def test_salloc_runs_its_command_here_and_gives_the_nodes_back(cluster):
    result = cluster.run(
        "salloc", "-N2", "sh", "-c", "srun -r1 printenv SLURMD_NODENAME; exit 4", check=False
    )
    assert (result.stdout, result.returncode) == ("n2\n", 4)
    assert cluster.ended(1)["state"] == "failed"


@pytest.mark.parametrize("launch", ["mpirun --oversubscribe", "srun --mpi=pmix"])
def test_mpi_reduces_across_two_nodes(cluster, launch):
    if not shutil.which("mpicc"):
        pytest.skip("needs Open MPI")
    line = f"mpicc {ROOT}/examples/slurm/allreduce.c -o allreduce && {launch} ./allreduce"
    env = {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        # Both nodes are this machine.
        "OMPI_MCA_btl": "self,tcp",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl_tcp_if_include": "lo",
        "OMPI_MCA_oob_tcp_if_include": "lo",
        "OMPI_MCA_hwloc_base_binding_policy": "none",
    }
    job = cluster.sbatch(line, "-N2", "--ntasks-per-node=2", env=env)
    state = cluster.ended(job)["state"]
    log = (cluster.folder / f"slurm-{job}.out").read_text()
    assert (state, sorted(log.splitlines())) == (
        "completed",
        [f"rank {rank} of 4: sum 6" for rank in range(4)],
    )


def test_an_import_keeps_closed_partitions_closed_and_names_what_it_leaves(site):
    (site.folder / "slurm.conf").write_text(
        "Licenses=ansys@db:4\n"
        "NodeName=a1 CPUs=8 Gres=gpu:2,shard:16\n"
        "PartitionName=DEFAULT DefaultTime=01:00:00 Nodes=a1\n"
        "PartitionName=debug MaxTime=30 DenyAccounts=guests\n"
        "PartitionName=old State=DOWN\n"
    )
    result = site.run("import", "slurm", "slurm.conf")
    assert [line.rpartition("slurm.conf:")[2] for line in result.stderr.splitlines()] == [
        "2: Gres=shard:16",
        "4: DenyAccounts=guests (check who may use this node set)",
    ]
    for line in ("ansys: 4", "default_time: 30m", "users: [root]"):
        assert line in result.stdout


def test_an_imported_cluster_takes_its_users_old_commands(site):
    old = ROOT / "examples/slurm"
    files = ["--accounts", old / "accounts.cfg", "--usage", old / "usage.txt"]
    result = site.run("import", "slurm", old / "slurm.conf", *files, "--next-job-id=5000")
    left = [line.rpartition("/examples/slurm/")[2] for line in result.stderr.splitlines()]
    assert left == [
        "slurm.conf:3: SlurmctldHost=head",
        "slurm.conf:10: Weight=10",
        "accounts.cfg:9: MaxSubmitJobs=50",
    ]
    site.start_server(result.stdout)
    site.await_server()
    job = site.job(site.sbatch("true", "-A", "vision", "--gres=gpu:h100:8", "-C", "ib", "-L", "matlab"))
    assert (job["id"], job["node_set"], job["queue"], job["time"]) == (5000, "gpu", "vision", "4h")
    assert "at most" in site.refusal("sbatch", "-p", "short", "-t", "2:00:00", "--wrap=true")
    (vision,) = [
        queue for queue in json.loads(site.run("queues", "--json").stdout) if queue["name"] == "vision"
    ]
    assert (vision["parent"], vision["limit"], round(vision["past"]["gpus"])) == ("research", {"gpus": 16}, 8)
