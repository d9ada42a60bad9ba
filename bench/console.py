#!/usr/bin/python3
"""Times each view of the console on a large cluster, from opening its address until it is drawn."""

import argparse
import statistics
import sys
import time
from pathlib import Path

from large_cluster import Server, large_cluster

sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))
import browser  # noqa: E402

# Notes when the element is there and nothing loads any more, a frame later so that canvases have been drawn.
STOPWATCH = """
const wanted = new URLSearchParams(location.search).get("await");
window.drawn = new Promise((resolve) => {
  const look = () => document.querySelector(wanted) && !document.querySelector(".loading")
    ? requestAnimationFrame(() => requestAnimationFrame(() => resolve(performance.now())))
    : requestAnimationFrame(look);
  if (wanted) look();
});
"""


def views_of(server: Server) -> dict[str, tuple[str, str]]:
    """Each with its address, and with what shows that it is there."""
    running, waiting = (
        server.json(f"/v1/jobs?state={state}&latest&limit=1")["jobs"][0]["id"]
        for state in ("running", "pending")
    )
    node = server.json("/v1/nodes?limit=1")["nodes"][0]["name"]
    return {
        "Overview": ("?", "table"),
        "Jobs": ("jobs?", "table"),
        "Jobs, with a search that finds nothing": ("jobs?search=none", ".empty"),
        "A job that runs": (f"jobs/{running}?", ".screen"),
        "A job that waits": (f"jobs/{waiting}?", ".reason"),
        "Map": ("map?", "canvas[width]"),
        "Queues": ("queues?", "table"),
        "Timeline": ("timeline?", ".lanes"),
        "Nodes": ("nodes?", "table"),
        "A node": (f"nodes/{node}?", "table"),
        "Usage": ("usage?", "table"),
        "What if": ("whatif?", "table"),
        "Audit": ("audit?", "table"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=16384)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--ended", type=int, default=0, help="jobs that have run before those")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--pictures", type=Path, help="a folder for a screenshot of each")
    options = parser.parse_args()
    with large_cluster(options.nodes, options.jobs, options.ended) as folder, browser.chromium() as driver:
        link = Server(folder).json("/v1/tickets", {})["url"]
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": STOPWATCH})
        driver.get(link.replace("#", "?await=table#"))
        driver.execute_script("return window.drawn")
        print("| View | Median | Slowest |")
        for name, (view, element) in views_of(Server(folder)).items():
            times = []
            for _ in range(options.rounds):
                driver.get("about:blank")
                time.sleep(3)  # So that the server has no answer at hand.
                driver.get(f"{link.partition('#')[0]}{view}&await={element}")
                times.append(driver.execute_script("return window.drawn"))
            print(f"| {name} | {statistics.median(times):,.0f} ms | {max(times):,.0f} ms |", flush=True)
            if options.pictures:
                driver.save_screenshot(str(options.pictures / f"{name}.png"))


if __name__ == "__main__":
    main()
