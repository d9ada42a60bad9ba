"""`muster sim`, as an administrator would use it."""

import gzip
from html.parser import HTMLParser

import pytest
from harness import ROOT

EXAMPLES = ROOT / "examples/sim"
REPLAY = ["sim", EXAMPLES / "cluster.yaml", "--trace"]


def test_the_example_scenario_does_what_its_comments_say(site):
    result = site.json("sim", EXAMPLES / "scenario.yaml")
    jobs = {job["name"]: job for job in result["jobs"]}
    assert jobs["ablation"]["attempts"][0]["displaced"]["by"] == jobs["finetune"]["id"]
    assert jobs["eval"]["start"] == jobs["eval"]["submit"]
    assert {job["state"] for job in jobs.values()} == {"completed"}

    summary = result["summary"]
    little = summary["mean_time_in_system"] * len(jobs) / summary["span"]
    assert summary["mean_jobs_in_system"] == pytest.approx(little)


def test_the_overflow_example_does_what_its_comments_say(site):
    result = site.json("sim", EXAMPLES / "overflow.yaml")
    jobs = {job["name"]: job for job in result["jobs"]}
    nodes = {name: [attempt["tasks"][0]["node"] for attempt in job["attempts"]] for name, job in jobs.items()}
    assert [node.split("-")[0] for node in nodes["urgent"] + nodes["sweep"]] == ["cloud", "spot", "spot"]
    assert jobs["report"]["start"] == 8 * 3600
    assert result["summary"]["deadlines_missed"] == 0
    assert 0 < result["summary"]["cost"] < result["summary"]["pool_bill"]
    assert any(line.startswith("Bill for those") for line in site.words("sim", EXAMPLES / "overflow.yaml"))


def test_a_peer_takes_the_jobs_that_it_would_start_first(site):
    both = ["sim", EXAMPLES / "overflow.yaml", "--peers", EXAMPLES / "peer.yaml"]
    result = site.json(*both)
    (peer,) = result["peers"]
    assert [job["name"] for job in result["jobs"]] == ["pretrain", "sweep"]
    assert [(job["name"], job["start"]) for job in peer["jobs"]] == [
        ("resident", 0),
        ("home:urgent", 600),
        ("home:report", 6000),
    ]
    assert result["summary"]["pool_bill"] < site.json(*both[:2])["summary"]["pool_bill"]
    assert "it takes 2 of the 4 jobs" in " ".join(site.run(*both, "--html=both.html").stdout.split())
    assert "can't be combined" in site.refusal(*both, "--compare", EXAMPLES / "peer.yaml")


def test_two_configurations_are_set_side_by_side(site):
    arguments = [*REPLAY, EXAMPLES / "trace.csv", "--compare", EXAMPLES / "fenced.yaml"]
    result = site.json(*arguments)
    lending, fenced = result["summary"], result["compare"]["summary"]
    assert lending["states"] == fenced["states"] == {"completed": result["trace"]["jobs"]}
    assert lending["mean_wait"] < fenced["mean_wait"]
    assert fenced["preemptions"] == 0 < lending["preemptions"]
    rows = site.run(*arguments).stdout.splitlines()
    assert all(any(row.startswith(name) and "→" in row for row in rows) for name in ("vision", "1 GPU"))


def test_a_trace_may_be_compressed_or_piped(site):
    text = (EXAMPLES / "trace.csv").read_text()
    (site.folder / "trace").write_bytes(gzip.compress(text.encode()))
    plain = site.json(*REPLAY, EXAMPLES / "trace.csv")
    assert site.json(*REPLAY, "trace") == plain == site.json(*REPLAY, "-", input=text)


def test_rows_that_are_left_out_are_reported_beside_json_too(site):
    result = site.run(*REPLAY, "-", "--json", input="submit,runtime,gpus\n0,60,1\n5,long,1\n")
    assert "left out 1 row" in result.stderr and "line 3" in result.stderr


def test_the_page_stands_alone_and_keeps_names_as_text(site):
    name = "</title><script>alert(1)</script>"
    site.run(*REPLAY, "-", "--html=page.html", input=f"submit,runtime,gpus,name\n0,60,1,{name}\n")

    class Page(HTMLParser):
        tags, links, text = [], [], ""

        def handle_starttag(self, tag, attributes):
            self.tags.append(tag)
            self.links += [value for key, value in attributes if key in ("src", "href")]

        def handle_data(self, data):
            self.text += data

    page = Page()
    page.feed((site.folder / "page.html").read_text())
    assert page.tags.count("svg") == 3 and "script" not in page.tags
    assert all(link.startswith("data:") for link in page.links)
    assert name in page.text
