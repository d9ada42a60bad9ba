import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from federation import Federation
from harness import ROOT, Site, eventually, programs
from kube import PROGRAMS, ApiServer, Cluster

BUILD = Path(os.environ.get("MUSTER_BUILD", ROOT / "build/check")).resolve()


def pytest_runtest_setup(item):
    if "root" in item.keywords and os.geteuid() != 0:
        pytest.skip("needs root")
    if "namespaces" in item.keywords and subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("needs to make network and mount namespaces")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"no test may skip in CI: {report.longrepr}"


@pytest.fixture(scope="session")
def binary():
    """A copy, away from the checkout, where every user can run it."""
    with tempfile.TemporaryDirectory(prefix="muster-bin-") as folder:
        os.chmod(folder, 0o755)
        copy = Path(shutil.copy(BUILD / "muster", folder))
        subprocess.run([copy, "link-slurm", folder], check=True)
        yield copy


@pytest.fixture(scope="session")
def conda():
    return lambda name: programs(name) or pytest.skip(f"needs micromamba, to install {name}")


@pytest.fixture
def offline():
    """A prefix for commands that may seek a cloud's metadata: they get a network with only loopback."""
    with subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE) as holder:
        network = f"/proc/{holder.pid}/ns/net"
        eventually(lambda: os.readlink(network) != os.readlink("/proc/self/ns/net"))
        prefix = ["nsenter", f"--net={network}"]
        subprocess.run([*prefix, "ip", "link", "set", "lo", "up"], check=True)
        yield prefix


@pytest.fixture
def stand_in_nvml():
    return {"LD_LIBRARY_PATH": str(BUILD / "stand-in")}


@pytest.fixture
def site(binary):
    folder = Path(tempfile.mkdtemp(prefix="muster-test-"))
    folder.chmod(0o777)
    site = Site(binary, folder)
    yield site
    try:
        statuses = site.shut_down()
        for log in sorted(folder.glob("*.log")):
            print(f"--- {log.name}\n{log.read_text(errors='replace')}")
        assert not "".join(report.read_text() for report in folder.glob("sanitizer.*"))
        assert not any(statuses)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def cluster(site):
    return site.start_cluster()


@pytest.fixture
def federation(site):
    clusters = Federation(site)
    yield clusters
    clusters.shut_down()


@pytest.fixture
def limits_enforced(cluster):
    if gaps := [text for text in cluster.json("nodes", "n1")["warnings"] if "not enforced" in text]:
        pytest.skip(gaps[0])


@pytest.fixture(scope="module")
def api_server():
    if not (PROGRAMS / "kube-apiserver").exists():
        pytest.skip("needs Kubernetes, which scripts/install-programs fetches")
    server = ApiServer()
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture
def kube(api_server, site):
    api_server.clear()
    cluster = Cluster(api_server, site)
    yield cluster
    for pod in api_server.call("GET", "/api/v1/pods")["items"][:20]:
        print(pod["metadata"]["name"], pod["spec"].get("nodeName"), pod["status"].get("conditions"))
    if cluster.proxy:
        cluster.proxy.shutdown()
        cluster.proxy.server_close()
    cluster.check_capacity()
