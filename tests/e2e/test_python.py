"""The Python package, as pip installs it into a clean environment."""

import shutil
import subprocess
import textwrap

import pytest
from harness import PATIENCE, ROOT, eventually

PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-build-isolation", "--no-index"]


def clean_python(folder):
    """It has Debian's pip, setuptools and cloudpickle, and nothing of the checkout."""
    subprocess.run(
        ["/usr/bin/python3", "-m", "venv", "--system-site-packages", "--without-pip", folder], check=True
    )
    return folder / "bin/python"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "python", copy / "python", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "all"]):
        subprocess.run(["git", *command], cwd=copy, check=True)
    return copy


@pytest.fixture(scope="module")
def installed(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    python = clean_python(folder / "env")
    subprocess.run([python, *PIP, "wheel", *OFFLINE, "--no-deps", source / "python"], cwd=folder, check=True)
    subprocess.run([python, *PIP, "install", *OFFLINE, *folder.glob("muster-*.whl")], check=True)
    return python


@pytest.fixture
def script(site, installed):
    def start(program, env=None):
        head = "import os, pathlib, time, muster, pytest\nclient = muster.Client()\n"
        command = [installed, "-u", "-Werror::ResourceWarning", "-c", head + textwrap.dedent(program)]
        return subprocess.Popen(
            command, cwd=site.folder, env={**site.env, **(env or {})}, stdout=subprocess.PIPE, text=True
        )

    return start


def finished(process):
    with process:
        try:
            output = process.communicate(timeout=PATIENCE)[0]
        finally:
            process.kill()
    assert process.returncode == 0
    return output


def test_it_installs_from_a_git_url_with_its_types(source, tmp_path):
    python = clean_python(tmp_path / "env")
    subprocess.run(
        [python, *PIP, "install", *OFFLINE, f"git+file://{source}#subdirectory=python"], check=True
    )
    subprocess.run([python, "-c", "from muster import Client, Executor"], cwd=tmp_path, check=True)
    assert list(tmp_path.glob("env/lib/*/site-packages/muster/py.typed"))


def test_submit_wait_stream_and_ask_why_over_tls(cluster, script):
    (cluster.folder / "code").mkdir()
    (cluster.folder / "code/hello.txt").write_text("grüezi")
    program = f"""
        first = client.submit({cluster.gate()!r}, gpus=16, time="1h")
        line = "cat hello.txt; echo $MUSTER_TOKEN; [ $MUSTER_ATTEMPT = 2 ]"
        second = client.submit(line, gpus=1, retries=1, retry_delay="0s", workdir="code")
        why = second.why()
        assert why["reason"]["code"] == "resources" and why["estimated_start"]
        with pytest.raises(TimeoutError):
            second.wait(timeout=0.2)
        first.cancel()
        assert "".join(second.output()) == "grüezi\\n" * 2
        assert second.wait()["exit_code"] == 0 and len(list(client.jobs(all=True, limit=1))) == 2
        with pytest.raises(muster.JobFailed, match="exited with code 3\\nsorry"):
            client.submit(["bash", "-c", "echo sorry; exit 3"]).wait()
        with pytest.raises(muster.MusterError, match="did you mean 'gpus'"):
            client.submit("true", gpu=1)
        with pytest.raises(muster.MusterError, match="not the one that the token names"):
            muster.Client(token=os.environ["MUSTER_TOKEN"][:-8] + "0" * 8).job(1).show()
    """
    finished(script(program, cluster.remote(cluster.token())))


def test_the_executor_maps_a_thousand_functions_and_brings_back_exceptions(cluster, script):
    program = """
        class Odd(Exception):
            pass

        def fails(error):
            raise error

        with muster.Executor(4, gpus=2) as executor:
            assert list(executor.map(lambda x: x * x, range(1000))) == [x * x for x in range(1000)]
            assert executor.submit(lambda: os.environ["CUDA_VISIBLE_DEVICES"].count(",")).result() == 1
            assert executor.submit(lambda data: data[::-1], b"ab" * 5_000_000).result() == b"ba" * 5_000_000
            error = executor.submit(fails, Odd("seven")).exception()
            assert type(error) is Odd and "in fails" in str(error.__cause__)
            assert "pickle" in str(executor.submit(lambda: (x for x in "")).exception())
            assert "exited with code 9" in str(executor.submit(os._exit, 9).exception())
            assert executor.submit(pow, 2, 10).result() == 1024
        for fields, complaint in [({"gpus": 99}, "never run"), ({"python": "/none"}, "not found")]:
            with muster.Executor(**fields) as executor:
                assert complaint in str(executor.submit(int).exception())
    """
    finished(script(program))
    eventually(lambda: not cluster.json("jobs"))


def test_a_call_runs_once_through_a_restart_of_the_server_and_again_if_its_worker_is_requeued(
    cluster, script
):
    program = """
        def slow(gate):
            print(gate, file=open("calls", "a"), flush=True)
            while not os.path.exists(gate):
                time.sleep(0.02)
            return os.environ["MUSTER_ATTEMPT"]

        with muster.Executor() as executor:
            print(*executor.map(slow, ["first", "second"]))
    """
    process = script(program)
    cluster.await_lines("calls")
    cluster.server.kill()
    cluster.open_gate("first")
    cluster.server.start()
    cluster.await_lines("calls", 2)
    cluster.api("POST", "/v1/jobs/1/requeue")
    assert cluster.await_lines("calls", 3) == ["first", "second", "second"]
    cluster.open_gate("second")
    assert finished(process) == "1 2\n"


def test_a_worker_that_fails_or_runs_out_of_time_leaves_its_calls_to_another(cluster, script):
    (cluster.folder / "picky").write_text('#!/bin/sh\n[ $MUSTER_JOB_ID = 1 ] && exit 1\nexec "$PYTHON" "$@"')
    (cluster.folder / "picky").chmod(0o755)
    program = """
        import sys

        def slow_at_first(mark):
            if not os.path.exists(mark):
                pathlib.Path(mark).touch()
                time.sleep(999)
            return mark

        with muster.Executor(2, python="./picky", env={"PYTHON": sys.executable}) as executor:
            assert list(executor.map(abs, range(0, -50, -1))) == list(range(50))
        with muster.Executor(time="3s", grace="0s") as executor:
            assert executor.submit(slow_at_first, "mark").result() == "mark"
            assert "time limit" in str(executor.submit(time.sleep, 999).exception())
    """
    finished(script(program))


def test_a_worker_believes_no_message_that_was_changed_or_repeated_on_its_way(script):
    program = """
        import socket, threading
        from muster._worker import Link

        for meddle in (lambda sent: sent + sent, lambda sent: sent + sent.replace(b"good", b"evil")):
            near, far = socket.socketpair()
            with near, far:
                executor, worker = Link(near), Link(far)
                greeting = threading.Thread(target=worker.greet, args=("key", b"worker", b"executor"))
                greeting.start()
                executor.greet("key", b"executor", b"worker")
                greeting.join()
                executor.send("good")
                near.sendall(meddle(far.recv(999)))
                assert worker.receive() == "good"
                with pytest.raises(ConnectionError, match="does not have the key"):
                    worker.receive()
    """
    finished(script(program))


def test_a_worker_ends_in_the_middle_of_a_call_once_its_executor_has_gone(cluster, script):
    program = """
        muster.executor.LONGEST_OUTAGE = 0
        muster.Executor(idle=2).submit(os.system, "echo > up; sleep 999")
        while not os.path.exists("up"):
            time.sleep(0.02)
    """
    finished(script(program))
    assert cluster.ended(1)["state"] == "failed"


def test_a_worker_finds_the_modules_beside_the_callers_script(cluster, installed):
    (cluster.folder / "tools").mkdir()
    (cluster.folder / "tools/helper.py").write_text("def seven(): return 7")
    (cluster.folder / "tools/main.py").write_text(
        "import helper, muster\nwith muster.Executor() as pool: print(pool.submit(helper.seven).result())"
    )
    output = subprocess.check_output([installed, "tools/main.py"], cwd=cluster.folder, env=cluster.env)
    assert output == b"7\n"


def test_fields_take_jobs_durations_and_relative_places(cluster, script):
    program = """
        import datetime
        array = client.submit("true", array="0-1", hold=True)
        job = client.submit("true", after=[array], time=datetime.timedelta(hours=1), inputs={"a": "data"})
        assert job.show()["spec"]["inputs"] == {"a": os.path.abspath("data")}
        with pytest.raises(muster.MusterError, match="is an array"):
            list(array.output())
    """
    finished(script(program))


@pytest.mark.parametrize("flags", [[], ["--stop-signal=USR2"]])
def test_a_job_saves_on_its_stop_signal(cluster, installed, flags):
    program = """
        import muster, time
        stop = muster.StopSignal()
        print(file=open("up", "w"), flush=True)
        while not stop.has_come:
            time.sleep(0.02)
        muster.checkpointed()
    """
    job = int(cluster.run("submit", *flags, "--", installed, "-c", textwrap.dedent(program)).stdout)
    cluster.await_lines("up")
    cluster.run("cancel", job)
    attempt = cluster.ended(job)["attempts"][0]
    assert attempt["saved"] and attempt["tasks"][0]["exit_code"] == 0
