"""The overview, metrics, probes and logs."""

import fcntl
import json
import os
import pty
import re
import select
import shutil
import struct
import subprocess
import termios
import urllib.parse
import urllib.request
from datetime import datetime, timezone

import pytest
from harness import ROOT, Daemon, eventually, free_port, is_listening

EXAMPLES = ROOT / "examples/monitoring"
QUEUES = [
    {"name": "lab", "guarantee": {"gpus": 4}, "queues": [{"name": "vision"}]},
    {"name": "other", "limit": {"gpus": 16}},
]
MARKUP = '\x1b[2J"} 1\nforged{a="'


@pytest.fixture
def busy(site):
    """n1 is full, n2 is drained, and n3 is down."""
    site.start_cluster(3, json.dumps({"queues": QUEUES, "budgets": [{"queue": "lab", "gpu_hours": 100}]}))
    site.ended(site.submit("exit 1"))
    site.run("node", "drain", "n2")
    site.agents["n3"].kill()
    site.await_node("n3", "down")
    site.submit(f"echo > started; {site.gate()}", "--gpus=8", "--preemptible=false", "--queue=other")
    site.submit("true", "--gpus=2", "--array=1-3", "--queue=other", f"--name={MARKUP}")
    site.submit("true", "--hold")
    site.await_lines("started")
    eventually(lambda: site.json("top")["blocked"] == 1)
    return site


def text_of(site, path):
    with site.request("GET", path) as response:
        return response.status, response.read().decode()


def samples(site):
    lines = [line for line in text_of(site, "/metrics")[1].splitlines() if not line.startswith("#")]
    return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines)}


def test_the_overview_accounts_for_each_gpu_and_job(busy):
    overview = busy.json("top")
    gpus = overview["gpus"]
    assert [gpus[key] for key in ("total", "allocated", "free", "offline", "unfit")] == [24, 8, 0, 16, 0]
    assert {state: count for state, count in overview["nodes"].items() if count} == {
        "busy": 1,
        "drained": 1,
        "down": 1,
    }
    assert [overview[key] for key in ("running", "waiting", "blocked")] == [1, 3, 1]
    assert overview["waits"]["starts"] == 2
    assert [(job["job"], job["name"]) for job in overview["longest_waiting"]] == [("3", MARKUP)]
    assert [item["text"] for item in overview["attention"]] == ["1 node is down: n3"]
    text = busy.run("top").stdout
    assert "8 (33%)" in text and "1 running, 3 waiting, 1 blocked" in text and "\x1b" not in text


def test_real_gpus_are_counted_as_busy_and_as_unhealthy(site, stand_in_nvml):
    state = site.folder / "nvml"
    state.mkdir()
    site.start_cluster(0, "health: {gpu_interval: 0.1s}")
    site.start_agent("n1", env={**stand_in_nvml, "STAND_IN_STATE": str(state)})
    (state / "xids.1").write_text("79\n")

    def gpus():
        found = site.json("top")["gpus"]
        return found if found["unhealthy"] and found["measured"] else None

    found = eventually(gpus)
    assert (found["unhealthy"], found["unfit"], found["free"]) == (1, 1, found["total"] - 1)
    cards = site.json("nodes", "n1")["cards"]
    assert found["busy"] == pytest.approx(sum(card["utilization"] or 0 for card in cards) / 100)
    assert site.json("top")["attention"][0]["text"] == "1 GPU is unhealthy: n1"


@pytest.mark.root
def test_the_overview_names_no_private_job(site):
    site.start_cluster(1, "private_jobs: true")
    site.run("node", "drain", "n1")
    site.submit("true", "--name=hidden", user="nobody")
    first = site.submit("true", user="nobody")
    site.sbatch("true", f"--dependency=afterok:{first}", user="nobody")
    site.run("cancel", first)
    assert [item["kind"] for item in site.json("top")["attention"]] == ["doomed_jobs"]
    assert "hidden" in site.run("top", user="nobody").stdout
    overview = site.json("top", user="games")
    assert (overview["waiting"], overview["longest_waiting"], overview["attention"]) == (1, [], [])
    assert site.json("capacity", user="games")["line"]["arrivals"] == 0


def test_promtool_accepts_the_metrics_and_they_count_what_happened(busy):
    text = text_of(busy, "/metrics")[1]
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert "forged" not in text and "n1" not in text and "root" not in text
    expected = {
        'muster_gpus{model="h100",state="allocated"}': 8,
        'muster_attention{kind="nodes_down"}': 1,
        'muster_queue_gpus_guaranteed{queue="lab"}': 4,
        'muster_queue_gpus_demand{queue="other"}': 6,
        'muster_jobs_submitted_total{queue="other"}': 4,
        'muster_jobs_submitted_total{queue="vision"}': 2,
        'muster_attempts_ended_total{queue="vision",outcome="failed"}': 1,
        'muster_requests_total{route="submitJob"}': 4,
        "muster_wait_seconds_count": 2,
    }
    assert expected.items() <= samples(busy).items()

    before = samples(busy).keys()
    busy.api("GET", "/no/such/route")
    busy.open_gate()
    busy.ended(3)
    eventually(lambda: samples(busy)['muster_attempts_ended_total{queue="other",outcome="completed"}'] == 4)
    assert all(name.startswith("muster_requests_total") for name in samples(busy).keys() - before)


def test_prometheus_scrapes_with_the_example_and_answers_each_query_of_the_dashboard(busy):
    folder = shutil.copytree(EXAMPLES, busy.folder / "monitoring")
    config = folder / "prometheus.yaml"
    text = config.read_text().replace("127.0.0.1:7420", busy.json("status")["address"])
    config.write_text("global: {scrape_interval: 1s}\n" + text)
    (folder / "muster.token").write_text(busy.run("token", "create", "--role=viewer").stdout)
    subprocess.run(["promtool", "check", "config", config], check=True)
    port = free_port()
    flags = [f"--config.file={config}", f"--storage.tsdb.path={folder}/data"]
    Daemon(busy, "prometheus", ["prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}"])
    eventually(lambda: is_listening(port))

    def query(expression):
        url = f"http://127.0.0.1:{port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
                return json.load(response)["data"]["result"]
        except urllib.error.HTTPError as error:
            assert error.code == 503, (expression, error.read())
            return []

    dashboard = json.loads((folder / "dashboard.json").read_text())
    for target in (target for panel in dashboard["panels"] for target in panel["targets"]):
        expression = target["expr"].replace("$queue", ".*").replace("$__rate_interval", "1m")
        eventually(lambda: query(expression), expression)
    for name in set(re.findall(r"muster_\w+", (folder / "alerts.yaml").read_text())):
        assert query(name), name


def test_probes_need_no_token(cluster):
    assert cluster.over_tcp(None, "HEAD", "/healthz")[0] == 200
    assert [cluster.over_tcp(None, "GET", path)[0] for path in ("/healthz", "/readyz", "/metrics")] == [
        200,
        200,
        401,
    ]


def test_logs_can_be_json_with_fields(site):
    result = site.run("up", "--log-format=xml", check=False)
    assert result.returncode != 0 and "text or json" in result.stderr
    site.env["MUSTER_LOG_FORMAT"] = "json"
    site.start_cluster(1)
    # Only now, since it drains the node.
    check = {"name": "odd", "every": "1h", "command": r"""printf '"\n\377\033'; false"""}
    site.reconfigure({"health": {"checks": [check]}})

    def entries(daemon):
        return [json.loads(line) for line in daemon.log.read_text().splitlines() if line.startswith("{")]

    joined = next(entry for entry in entries(site.server) if entry.get("node") == "n1")
    assert (joined["level"], joined["source"], joined["message"]) == ("info", "server", "node n1 is up")
    assert abs((datetime.now(timezone.utc) - datetime.fromisoformat(joined["time"])).total_seconds()) < 600
    (failed,) = eventually(lambda: [entry for entry in entries(site.agents["n1"]) if "check" in entry])
    assert (failed["level"], failed["check"]) == ("warning", "odd") and '"' in failed["why"]


def test_top_follows_the_cluster_shows_a_lost_server_and_gives_the_terminal_back(busy):
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("HHHH", 16, 70, 0, 0))
    modes = termios.tcgetattr(theirs)
    top = busy.popen(
        "top", "--every=0.1s", prefix=["setsid", "--ctty", "--wait"], stdin=theirs, stdout=theirs
    )
    seen = bytearray()

    def screen():
        """The last that is whole."""
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 65536))
        screens = seen.decode(errors="replace").split("\x1b[H")
        return re.sub(r"\x1b\[[\d;?]*[mKJ]", "", screens[-2]) if len(screens) > 2 else ""

    try:
        eventually(lambda: "3 waiting" in screen())
        lines = screen().split("\r\n")
        assert len(lines) <= 16 and max(map(len, lines)) <= 70 and b"\x1b[2J" not in seen
        assert any(line.startswith("  Jobs") for line in lines) and lines.count("") >= 3
        busy.server.kill()
        eventually(lambda: screen().startswith("STALE") and "3 waiting" in screen())
        busy.server.start()
        busy.open_gate()
        eventually(lambda: screen().startswith("muster at") and "0 running, 0 waiting" in screen())
        os.write(ours, b"q")
        eventually(lambda: screen() and top.poll() == 0 and seen.endswith(b"\x1b[?1049l"))
        assert termios.tcgetattr(theirs) == modes and os.get_blocking(theirs)
    finally:
        top.kill()
        top.communicate()
        os.close(ours)
        os.close(theirs)
