"""Setting up, configuration, help and errors."""

import fcntl
import json
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import termios

import pytest
from harness import ROOT, Daemon, eventually, is_alive


@pytest.mark.parametrize("user", [None, pytest.param("nobody", marks=pytest.mark.root)])
def test_up_runs_a_job_without_any_configuration(site, user):
    result = site.run("up", "--", "muster", "run", "--", "sh", "-c", "id -u; exit 5", user=user, check=False)
    assert (result.returncode, result.stdout) == (5, f"{65534 if user else os.geteuid()}\n")
    assert not list(site.folder.glob("muster-*"))


def test_up_with_a_command_cancels_what_is_left(site):
    script = (
        f"muster submit bash -c 'echo $$ > pid; {site.gate()}' >&2; "
        f"muster submit --hold true >&2; {site.gate('pid')}"
    )
    assert (
        site.run("up", "--config", ROOT / "examples/two-nodes.yaml", "--", "bash", "-c", script).stdout == ""
    )
    assert not is_alive(site.await_lines("pid")[0])
    assert site.run("up", "--", "nonesuch", check=False).returncode == 127


def test_up_takes_its_jobs_over_after_kill_9_and_follows_its_configuration(site):
    site.config.write_text("nodes: [{names: a}]")
    up = Daemon(
        site,
        "up",
        [
            site.binary,
            "up",
            "--state",
            site.folder / "server",
            "--config",
            site.config,
            "--listen=127.0.0.1:0",
        ],
    )
    site.await_server()
    site.await_node("a", "idle")
    job = site.submit(f"echo >> ran; {site.gate()}; exit 4")
    site.await_lines("ran")
    up.kill()
    up.start()
    site.await_server()
    site.await_node("a", "busy")

    site.config.write_text("nodes: [{names: b, gpus: 'l4:1'}]")
    up.process.send_signal(signal.SIGHUP)
    assert site.await_node("b", "idle")["gpu_type"] == "l4"
    site.open_gate()
    assert site.ended(job)["exit_code"] == 4 and site.await_lines("ran") == [""]
    site.await_node("a", "down")


@pytest.mark.root
def test_commands_find_the_users_own_cluster(site):
    Daemon(
        site,
        "up",
        [
            "setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
            site.binary,
            "up",
            "--listen=127.0.0.1:0",
        ],
    )
    eventually(lambda: "muster is up" in (site.folder / "up.log").read_text())
    assert site.output_of("echo found", user="nobody", env={"MUSTER_SERVER": ""}) == "found\n"


def test_a_state_folder_may_have_a_long_and_odd_path(site):
    state = site.folder / ("a b'" + "x" * 120)
    assert site.run("up", "--state", state, "muster", "run", "muster", "jobs").stdout.count("running") == 1


def test_one_server_for_each_state_folder(cluster):
    refusal = cluster.refusal("server", "--state", cluster.folder / "server", "--listen=127.0.0.1:0")
    assert f"process {cluster.server.process.pid}" in refusal
    cluster.output_of("true")


def test_the_server_prints_a_join_command_that_works(site):
    site.start_cluster(0)
    command = eventually(lambda: re.search("^muster agent .*", site.server.log.read_text(), re.MULTILINE))[0]
    Daemon(site, "agent", [site.binary, *command.split()[1:], "--name=n1", "--state", site.folder / "n1"])
    site.await_node("n1", "idle")


def test_a_faulty_configuration_changes_nothing(cluster):
    cluster.config.write_text("env: {A: new}\nnode_grase: 1m\nkeep_ended: 7\n")
    other = cluster.folder / "other"
    for command in (
        ["config", "check", cluster.config],
        ["config", "reload"],
        ["up", "--config", cluster.config, "--state", other],
    ):
        refusal = cluster.refusal(*command)
        assert "config.yaml:2: unknown key 'node_grase'; did you mean 'node_grace'?" in refusal
        assert "config.yaml:3: keep_ended" in refusal
    assert not other.exists() and cluster.output_of("echo $A") == "\n"

    cluster.config.write_bytes(b"\xef\xbb\xbfenv: {A: new}\r\nnodes:\r\n- names: n1\r\n  memory: 2Gi\r\n")
    assert cluster.json("config", "check", cluster.config)["nodes"][0]["memory"] == "2G"
    cluster.run("config", "reload")
    assert cluster.output_of("echo $A") == "new\n"
    assert cluster.json("nodes", "n1")["memory_bytes"] == 2 << 30


def test_flags_override_the_job_file(cluster):
    text = "name: filed\ngpus: 2\ntime: 1h\nenv: {A: file, B: file}\ncommand: echo $A $B\n"
    assert cluster.run("run", "-f", "-", "--gpus=4", "-e", "B=flag", input=text).stdout == "file flag\n"
    assert [cluster.job(1)[field] for field in ("name", "gpus", "time")] == ["filed", 4, "1h"]


def test_mistakes_say_what_to_do(cluster):
    (cluster.folder / "job.yaml").write_text("command: ls\ngpu: 1\n")
    for arguments, advice in [
        (["sumbit"], "did you mean 'submit'?"),
        (["node", "drian", "n1"], "did you mean 'node drain'?"),
        (["submit"], "put a command after --"),
        (["submit", "job.yaml"], "put -f before it"),
        (["submit", "-f", "job.yaml"], "job.yaml:2: unknown key 'gpu'"),
        (["submit", "-f", "/dev/zero"], "beyond the limit of 8M"),
        (["submit", "-f", "absent.yaml"], "No such file"),
        (["submit", "--time", "90", "ls"], "--time: '90'"),
        (["submit", "--queue", "defualt", "ls"], "did you mean 'default'?"),
        (["submit", "--gpus=1", "--gpu-type=h10", "ls"], "did you mean 'h100'?"),
        (["run", "--array=1-2", "ls"], "muster submit"),
        (["show"], "JOB is missing"),
        (["wait", 7], "there is no job 7"),
        (["jobs", "--state=runing"], "did you mean 'running'?"),
        (["jobs", "--server=unix:/no/such"], "start one with `muster up`"),
        (["jobs", "--server=127.0.0.1:1"], "needs a token"),
    ]:
        assert advice in cluster.refusal(*arguments), arguments


def test_a_failed_write_of_our_own_output_is_an_error(cluster):
    with open("/dev/full", "w") as full:
        assert "No space left" in cluster.refusal("nodes", stdout=full)


def commands_of(site):
    return re.findall(r"^  (\S+(?: [a-z-]+)?)  ", site.run("--help").stdout, re.MULTILINE)


def test_every_command_has_help_with_examples_and_json(site):
    commands = commands_of(site)
    assert {"submit", "node drain", "config check", "up"} <= set(commands)
    for command in commands:
        text = site.run(*command.split(), "--help").stdout
        assert f"muster {command}" in text.partition("Examples:")[2]
        # These print what another program wrote, or is to read.
        relays = ("exec", "step", "ssh-gate", "completion", "import slurm", "link-slurm", "audit export")
        assert "--json" in text or command in ("up", "server", "agent", "logout", *relays)


def test_help_lists_each_section_once(site):
    headings = [line for line in site.run("--help").stdout.splitlines() if line.endswith(":")]
    assert {"Jobs:", "Setting up:"} <= set(headings)
    assert len(headings) == len(set(headings))


def test_json_is_all_that_is_printed_when_it_is_asked_for(cluster):
    job = json.loads(cluster.run("submit", "--json", "--hold", "echo", "hi").stdout)["id"]
    for command in ("hold", "release", "wait", "cancel"):
        assert [each["id"] for each in cluster.json(command, job)] == [job]
    assert cluster.json("jobs") == []
    piece, last = map(json.loads, cluster.run("run", "--json", "echo", "hi").stdout.splitlines())
    assert (piece["text"], last["state"]) == ("hi\n", "completed")


@pytest.mark.parametrize("width", [50, 80])
def test_tables_fit_the_terminal_and_cannot_drive_it(cluster, width):
    cluster.submit("true", "--hold", "--name", "\x1b[2J" + "a long name " * 10)
    for command in (["jobs"], ["nodes"]):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
        cluster.run(*command, stdout=theirs)
        text = os.read(ours, 65536).decode()
        os.close(ours)
        os.close(theirs)
        assert "\x1b" not in text and max(map(len, text.splitlines())) <= width


COMPLETE = {
    "bash": 'source <(muster completion bash); read -ra COMP_WORDS <<< "$0";'
    '[[ $0 == *" " ]] && COMP_WORDS+=("");'
    'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _muster muster; echo "${COMPREPLY[@]}"',
    "zsh": "compdef() { :; }; compadd() { print -- ${(P)2}; }; source <(muster completion zsh);"
    'words=("${(@s: :)0}"); CURRENT=$#words; _muster',
    "fish": "muster completion fish | source; complete -C $argv[1]",
}


@pytest.mark.parametrize("shell", COMPLETE)
def test_completion(cluster, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    job = cluster.submit("true", "--hold")
    for line, expected in [
        ("muster su", ["submit", "suspend"]),
        ("muster node re", ["reboot", "remove", "resume", "revoke"]),
        ("muster submit --gpu", ["--gpu-memory", "--gpu-type", "--gpus"]),
        ("muster cancel ", [str(job)]),
        ("muster node drain n", ["n1", "n2"]),
    ]:
        offered = subprocess.check_output([shell, "-c", COMPLETE[shell], line], env=cluster.env, text=True)
        assert sorted(offered.split()) == expected
