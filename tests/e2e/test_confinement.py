"""What a job can reach on its node: devices, processes and /tmp."""

import json
import os
import stat
import tempfile
from pathlib import Path

import pytest
from harness import eventually

pytestmark = [pytest.mark.root, pytest.mark.namespaces]

# Without a driver, a device that may be opened says that it is not there.
TRY_DEVICES = 'for node in dev/*; do (: < $node) 2>&1 | grep -q "not permitted" || basename $node; done'
WITHOUT_V2 = ["unshare", "--mount", "sh", "-c", 'umount -a -t cgroup2; exec "$@"', "sh"]


def make_devices(site):
    (site.folder / "dev").mkdir(mode=0o755)
    numbers = {f"nvidia{minor}": (195, minor) for minor in range(4)}
    for name, number in {**numbers, "nvidiactl": (195, 255), "uverbs0": (231, 192)}.items():
        os.mknod(site.folder / "dev" / name, stat.S_IFCHR, os.makedev(*number))
        (site.folder / "dev" / name).chmod(0o666)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_job_can_open_only_the_gpus_that_it_was_given(site, stand_in_nvml, version):
    mounts = Path("/proc/mounts").read_text()
    if {"v1": ",devices", "v2": "cgroup2"}[version] not in mounts:
        pytest.skip(f"needs cgroup {version}")
    make_devices(site)
    site.start_cluster(0)
    site.start_agent("n1", "--cpus=8", prefix=WITHOUT_V2 if version == "v1" else (), env=stand_in_nvml)

    def opened(*flags, line=TRY_DEVICES):
        return site.output_of(f"CUDA_VISIBLE_DEVICES=0,1,2,3; {line}", *flags, user="nobody").split()

    # The stand-in's card 0 is nvidia3.
    assert opened("--gpus=1") == ["nvidia3", "nvidiactl", "uverbs0"]
    assert opened("--gpus=2", line=f"muster step -- bash -c '{TRY_DEVICES}'") == [
        "nvidia2",
        "nvidia3",
        "nvidiactl",
        "uverbs0",
    ]
    assert opened() == ["nvidiactl", "uverbs0"]
    assert ("devices:/muster-" in site.output_of("cat /proc/self/cgroup")) == (version == "v1")
    site.reconfigure({"isolation": {"devices": False}})
    assert len(opened()) == 6


def test_a_job_that_forks_without_end_stops_at_its_limit(site):
    site.start_cluster(1, "isolation: {max_processes: 20}")
    forks = "import os, signal\nfor _ in range(50):\n    os.fork() or signal.pause()"
    job = site.ended(int(site.run("submit", "--", "python3", "-c", forks, user="nobody").stdout))
    assert job["message"] == "exited with code 1, after it had reached the limit on its processes"


def test_a_private_tmp_is_shared_by_a_jobs_steps_and_goes_with_it(binary, monkeypatch, request):
    monkeypatch.setattr(tempfile, "tempdir", "/var/tmp")  # Or the job would lose sight of the test's folder.
    site = request.getfixturevalue("site")
    site.start_cluster(1, json.dumps({"isolation": {"private_tmp": True}}))
    (site.folder / "precious").write_text("kept")
    job = site.submit(
        f"ls -A /tmp > seen; mkdir -p /tmp/a/b; ln -s $PWD /tmp/a/out; echo > up; {site.gate()}",
        user="nobody",
    )
    site.await_lines("up")
    assert (site.folder / "seen").read_text() == "" and not Path("/tmp/a/out").exists()
    assert site.run("exec", job, "--", "ls", "/tmp", user="nobody").stdout == "a\n"
    assert site.output_of("ls -A /tmp", user="nobody") == ""
    site.open_gate()
    eventually(lambda: not any((site.folder / "n1/tmp").iterdir()))
    assert (site.folder / "precious").read_text() == "kept"
