"""The examples, with real PyTorch, Ray and Jupyter, and the operator with real Airflow."""

import json
import re
import subprocess
import textwrap
import urllib.request

import pytest
from harness import PATIENCE, ROOT, eventually

pytestmark = pytest.mark.slow


def with_programs(site, folder):
    return {"PATH": f"{folder}:{site.env['PATH']}", "PYTHONPATH": str(ROOT / "python/src")}


def test_two_nodes_train_under_plain_torchrun(cluster, conda):
    env = with_programs(cluster, conda("pytorch"))
    output = cluster.run("run", "-f", "job.yaml", cwd=ROOT / "examples/pytorch", env=env).stdout
    assert "4 workers on 2 nodes hold the same weights" in output


def test_elastic_training_grows_shrinks_and_makes_each_step_once(site, conda):
    site.start_cluster(0, "queues: [{name: guest}, {name: owner, guarantee: {gpus: 1}}]")
    for name in ("n1", "n2", "n3"):
        site.start_agent(name, "--gpus=h100:1", "--cpus=4")
    site.submit(site.gate("first"), "--gpus=1")
    flags = [
        "--resize-cooldown=0s",
        f"--checkpoint-dir={site.folder}/saved",
        "--",
        "torchrun",
        "elastic.py",
        "--steps=500",
    ]
    env = with_programs(site, conda("pytorch"))
    job = int(site.run("submit", "-f", "job.yaml", *flags, cwd=ROOT / "examples/elastic", env=env).stdout)

    def has_saved(attempt):
        return any(each["saved"] for each in site.job(job)["attempts"][attempt - 1 :])

    eventually(lambda: has_saved(1))
    site.open_gate("first")
    eventually(lambda: has_saved(2))
    site.submit(site.gate(), "--gpus=1", "--queue=owner")
    attempts = site.ended(job)["attempts"]
    assert [(len(each["tasks"]), each["outcome"]) for each in attempts] == [
        (2, "resized"),
        (3, "resized"),
        (2, "completed"),
    ]
    logs = "".join(site.run("logs", job, "--rank=0", "--attempt", number).stdout for number in (1, 2, 3))
    print(re.findall(r"from step.*", logs))
    assert "500 updates in 500 steps: y = 3.00 x + 2.00" in logs


@pytest.mark.root
@pytest.mark.namespaces
def test_a_ray_cluster_is_one_job_of_two_groups(site, conda, offline):
    site.start_cluster(0)
    for name in ("n1", "n2", "n3"):
        site.start_agent(name, "--gpus=h100:2", "--cpus=4", "--memory=16G", prefix=offline)
    env = with_programs(site, conda("ray"))
    output = site.run("run", "-f", "job.yaml", cwd=ROOT / "examples/ray", env=env).stdout
    assert "4 actors on 2 nodes have counted to 4950" in output


def test_jupyter_runs_a_cell_through_forward_and_ends_when_it_is_left_idle(cluster, conda):
    env = {**with_programs(cluster, conda("jupyter")), "JUPYTER_TOKEN": "sesame", "IDLE_SECONDS": "8"}
    job = int(cluster.run("submit", "-f", ROOT / "examples/notebook.yaml", env=env).stdout)
    with cluster.popen("forward", job) as forward:
        url = forward.stdout.readline().strip()

        def ask(method, path):
            request = urllib.request.Request(
                url + path, method=method, headers={"Authorization": "token sesame"}
            )
            try:
                with urllib.request.urlopen(request, timeout=PATIENCE) as response:
                    return json.loads(response.read() or "true")
            except ConnectionError:
                return None

        kernel = eventually(lambda: ask("POST", "api/kernels"), "Jupyter")["id"]
        cell = f"""
            import asyncio, json, tornado.websocket
            async def main():
                url = "ws{url[4:]}api/kernels/{kernel}/channels?token=sesame"
                link = await tornado.websocket.websocket_connect(url)
                header = dict(msg_id="1", msg_type="execute_request", session="s", version="5.3")
                content = dict(code="import os; print(os.environ['MUSTER_GPU_SHARE'])", silent=False)
                message = dict(header=header, parent_header={{}}, metadata={{}}, content=content)
                link.write_message(json.dumps(dict(message, channel="shell")))
                while (answer := json.loads(await link.read_message()))["msg_type"] != "stream":
                    pass
                print(answer["content"]["text"])
            asyncio.run(main())
        """
        python = conda("jupyter") / "python"
        assert subprocess.check_output([python, "-c", textwrap.dedent(cell)], timeout=PATIENCE).split() == [
            b"0.25"
        ]
        ask("DELETE", f"api/kernels/{kernel}")
        assert forward.wait(2 * PATIENCE) == 0 and "completed" in forward.stderr.read()


@pytest.mark.root
@pytest.mark.namespaces
def test_airflow_runs_jobs_and_fails_with_them(cluster, conda, offline):
    (cluster.folder / "dags").mkdir()
    dag = """
        from airflow.sdk import DAG
        from muster.airflow import MusterOperator
        with DAG("demo") as dag:
            tell = "echo gpus $CUDA_VISIBLE_DEVICES $AIRFLOW_HOME."
            fail = ["bash", "-c", "echo after {{ ti.xcom_pull('first') }}; exit 3"]
            first = MusterOperator(task_id="first", command=tell, fields={"gpus": 2})
            first >> MusterOperator(task_id="second", command=fail)
    """
    (cluster.folder / "dags/demo.py").write_text(textwrap.dedent(dag))
    env = {
        **cluster.env,
        **with_programs(cluster, conda("airflow")),
        "AIRFLOW_HOME": str(cluster.folder),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    subprocess.run([*offline, "airflow", "db", "migrate"], env=env, check=True, capture_output=True)
    result = subprocess.run(
        [*offline, "airflow", "dags", "test", "demo"], env=env, capture_output=True, text=True
    )
    log = result.stdout + result.stderr
    assert (
        result.returncode != 0 and "gpus 0,1 ." in log and "after 1" in log and "exited with code 3" in log
    ), log
    assert [(job["name"], job["state"]) for job in cluster.json("jobs", "--all")] == [
        ("first", "completed"),
        ("second", "failed"),
    ]
