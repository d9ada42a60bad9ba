"""GPUs that degrade and fail. They are a stand-in library's."""

import re
import shutil
import subprocess

import pytest
from harness import ROOT, eventually


class Cards:
    def __init__(self, site):
        self.site = site
        self.folder = site.folder / "nvml"
        self.folder.mkdir()

    def set(self, card, **values):
        for name, value in values.items():
            (self.folder / "draft").write_text(f"{value}\n")
            (self.folder / "draft").rename(self.folder / f"{name}.{card}")

    def xid(self, card, number):
        """Shell that has it happen."""
        return f"echo {number} >> {self.folder}/xids.{card}"

    def health(self, card):
        found = [gpu for gpu in self.site.json("nodes", "n1")["gpu_health"] if gpu["index"] == card]
        return found[0] if found else {"grade": "healthy", "evidence": []}

    def await_grade(self, card, grade):
        eventually(lambda: self.health(card)["grade"] == grade, f"GPU {card} to be {grade}")
        return " ".join(evidence["text"] for evidence in self.health(card)["evidence"])


@pytest.fixture
def start(site, stand_in_nvml):
    def start(interval="0.1s", nodes=1):
        cards = Cards(site)
        site.start_cluster(0, f"health: {{gpu_interval: {interval}}}")
        for number in range(nodes, 0, -1):
            state = {"STAND_IN_STATE": str(cards.folder)} if number == 1 else {}
            site.start_agent(f"n{number}", "--cpus=8", env={**stand_in_nvml, **state})
        eventually(lambda: (site.folder / "n1/gpus.json").exists())
        return cards

    return start


def gpus_by_attempt(job):
    return [attempt["tasks"][0]["gpus"] for attempt in job["attempts"]]


def test_rising_memory_errors_move_a_live_job_which_resumes_from_its_checkpoint(site, start):
    cards = start()
    shutil.copytree(ROOT / "examples/checkpoint", site.folder, dirs_exist_ok=True, copy_function=shutil.copy)
    site.folder.chmod(0o777)
    job = int(
        site.run(
            "submit", "-f", "job.yaml", "--", "./resumable.py", "--steps=999999", "--save-every=20"
        ).stdout
    )
    eventually(lambda: site.job(job)["attempts"] and site.job(job)["attempts"][0]["saved"])

    errors = 0
    while len(site.job(job)["attempts"]) == 1:
        errors += 5
        cards.set(0, corrected=errors)
        assert errors < 20_000
    eventually(lambda: site.job(job)["attempts"][1]["saved"])

    first, second = (site.run("logs", job, "--attempt", number).stdout for number in (1, 2))
    last_saved = re.findall(r"saved at step (\d+)", first)[-1]
    assert second.startswith(f"starting at step {last_saved} on GPU-00000000-1111-2222-3333-000000000001")
    assert gpus_by_attempt(site.job(job)) == [[0], [1]] and site.job(job)["attempts"][0]["outcome"] == "moved"
    assert "on n1, GPU 0 is degrading" in site.run("show", job).stdout
    assert re.search(
        r"GPU 0 scores \d+: degrading.*corrected memory errors lately, and rising",
        site.run("nodes", "n1").stdout,
        re.S,
    )


def test_xid_79_requeues_a_job_that_hangs_on_it_at_no_cost(site, start):
    cards = start()
    job = site.submit(f"[ $MUSTER_ATTEMPT = 2 ] || {{ {cards.xid(0, 79)}; {site.gate()}; }}", "--gpus=1")
    ended = site.ended(job)
    assert ended["state"] == "completed" and gpus_by_attempt(ended) == [[0], [1]]
    blame = ended["attempts"][0]["blame"]
    assert (blame["culprit"], blame["gpu"], blame["xid"]) == ("hardware", 0, 79)

    site.agents["n1"].kill()
    site.server.kill()
    site.server.start()
    site.await_server()
    assert cards.health(0)["grade"] == "failed"
    site.agents["n1"].start()
    site.await_node("n1", "idle")
    waiting = site.submit("true", "--gpus=4")
    assert "short of its failed GPU 0" in site.job(waiting)["reason"]["text"]
    site.run("node", "clear", "n1")
    assert site.ended(waiting)["state"] == "completed" and cards.health(0)["evidence"] == []


@pytest.mark.parametrize("xid, culprit, state", [(13, "program", "failed"), (94, "hardware", "completed")])
def test_a_gangs_failure_is_traced_to_its_rank_and_gpu_before_the_next_look(site, start, xid, culprit, state):
    cards = start(interval="1h", nodes=2)
    crash = f"seq 30; echo 'CUDA error' >&2; {cards.xid(2, xid)}; exit 1"
    job = site.submit(
        f"[ $MUSTER_ATTEMPT = 2 ] || if [ $MUSTER_NODE = n1 ]; then {crash}; else {site.gate()}; fi",
        "--gpus=8",
    )
    assert site.ended(job)["state"] == state

    attempt = site.job(job)["attempts"][0]
    rank = [task["node"] for task in attempt["tasks"]].index("n1")
    blame = attempt["blame"]
    assert [blame[key] for key in ("culprit", "rank", "node", "gpu", "xid")] == [culprit, rank, "n1", 2, xid]
    assert blame["last_lines"].split("\n") == [*map(str, range(22, 31)), "CUDA error", ""]
    shown = " ".join(site.words("show", job))
    assert f"the {culprit}. Rank {rank} failed first, on n1, GPU 2" in shown and "| CUDA error" in shown
    assert cards.health(2)["grade"] == "healthy"


def test_each_sign_of_trouble_is_read_from_the_driver(site, start):
    cards = start()
    for card, values in enumerate(
        [{"links": 16}, {"slowdown": 0x40, "celsius": 93}, {"recovery": 1}, {"uncorrected": 1}]
    ):
        cards.set(card, **values)
    assert "only 16 of its 18 NVLinks" in cards.await_grade(0, "degrading")
    assert "slowing itself down" in cards.await_grade(1, "degrading")
    assert "asks for it to be reset" in cards.await_grade(2, "degrading")
    assert "1 uncorrected memory error" in cards.await_grade(3, "degrading")
    cards.set(0, links=18)
    cards.set(1, lost=1)
    cards.set(2, unmappable=1)
    cards.await_grade(0, "healthy")
    assert "has lost it" in cards.await_grade(1, "failed")
    assert "could not be remapped" in cards.await_grade(2, "failed")


def test_a_process_that_belongs_to_no_job_keeps_work_off_its_gpu(site, start):
    cards = start()
    site.submit(f"echo 0 9000 > {cards.folder}/use.$$; echo > using; {site.gate()}", "--gpus=1")
    site.await_lines("using")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        (cards.folder / f"use.{stranger.pid}").write_text("1 9000")
        assert f"process {stranger.pid}, which belongs to no job" in cards.await_grade(1, "degrading")
        assert cards.health(0)["evidence"] == []
    cards.await_grade(1, "healthy")


def test_a_driver_that_hangs_blocks_neither_the_agent_nor_the_other_cards(site, start):
    cards = start()
    job = site.submit(f"echo > up; {site.gate()}; exit 3", "--gpus=1")
    site.await_lines("up")
    cards.set(0, hang=1)
    assert "does not answer" in cards.await_grade(0, "degrading")
    site.open_gate()
    assert site.ended(job)["exit_code"] == 3
    cards.set(3, uncorrected=1)
    cards.await_grade(3, "degrading")
    assert site.output_of("echo $CUDA_VISIBLE_DEVICES", "--gpus=1").endswith("1\n")
    assert site.agents["n1"].stop() == 0


def test_a_job_whose_gpus_are_all_idle_is_stopped(site, start):
    cards = start()
    cards.set(1, busy=0)
    cards.set(2, busy=0)
    idle, half_busy = (site.submit(site.gate(), "--gpus=2", "--max-idle=2s") for _ in range(2))
    assert site.ended(idle)["message"].startswith("stalled: its GPUs have been idle for 2")
    assert site.job(half_busy)["state"] == "running" and site.job(half_busy)["attempts"][0]["stall"] is None


def test_an_error_that_a_job_survived_does_not_excuse_its_time_limit(site, start):
    cards = start()
    job = site.ended(site.submit(f"{cards.xid(0, 94)}; {site.gate()}", "--gpus=1", "--time=1s"))
    assert (job["state"], len(job["attempts"])) == ("timeout", 1)


def test_a_card_that_the_driver_no_longer_lists_is_reported_until_it_is_cleared(site, start):
    start()
    agent = site.agents["n1"]
    agent.stop()
    agent.env["STAND_IN_GPUS"] = "3"
    agent.start()

    def missed():
        return [text for text in site.await_node("n1", "idle")["warnings"] if "no longer lists" in text]

    assert "GPU-00000000-1111-2222-3333-000000000003" in eventually(missed)[0]
    site.run("node", "clear", "n1")
    eventually(lambda: not missed())
