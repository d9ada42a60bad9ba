"""Discovery. The GPUs are a stand-in library's."""

import os
from pathlib import Path

import pytest
from harness import eventually

GIB = 1 << 30


@pytest.fixture
def node_with(site, stand_in_nvml):
    def start(*flags, **settings):
        site.start_cluster(0)
        site.start_agent("n1", *flags, env={**stand_in_nvml, **settings})
        return site.json("nodes", "n1")

    return start


def uuid(index):
    return f"GPU-00000000-1111-2222-3333-{index:012}"


def test_cpus_memory_and_numa_are_found(node_with):
    node = node_with()
    assert len(os.sched_getaffinity(0)) <= node["cpus"] <= os.cpu_count()
    assert abs(node["memory_bytes"] - os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")) < GIB
    assert 1 <= len(node["numa"]) <= max(1, len(list(Path("/sys/devices/system/node").glob("node[0-9]*"))))


@pytest.mark.parametrize("old_driver", ["0", "1"])
def test_gpus_are_found_with_their_links_and_use(site, node_with, old_driver):
    node = node_with(STAND_IN_OLD_DRIVER=old_driver)
    assert (node["gpus"], node["gpu_type"], node["gpu_memory_bytes"]) == (4, "h100", 80 * GIB)
    assert node["labels"] == {}, "a fabric of all zeros is no domain"
    assert node["gpu_links"] == [[0, 1], [2, 3]] and not node["gpus_declared"]
    eventually(lambda: site.json("nodes", "n1")["cards"][3]["utilization"])
    assert site.json("nodes", "n1")["cards"][3] == {
        "index": 3,
        "uuid": uuid(3),
        "name": "NVIDIA H100 80GB HBM3",
        "temperature": 40,
        "watts": 100,
        "score": 100,
        "memory_bytes": 80 * GIB,
        "pci": "00000000:13:00.0",
        "numa_node": None if old_driver == "1" else 1,
        "fault": "",
        "utilization": 30,
        "memory_used_bytes": 3 * GIB,
        "nic": "",
        "mig_instances": [],
    }
    assert uuid(3) in site.run("nodes", "n1").stdout


def test_jobs_get_their_own_cards_by_uuid(site, node_with):
    node_with()
    site.submit(site.gate(), "--gpus=1")
    assert site.output_of("echo $CUDA_VISIBLE_DEVICES", "--gpus=2") == f"{uuid(2)},{uuid(3)}\n"


def test_a_card_that_is_lost_or_partitioned_is_left_out(site, node_with):
    node = node_with(STAND_IN_LOST="1", STAND_IN_MIG="2")
    assert node["gpus"] == 2 and "no job gets GPU 1: GPU is lost" in node["warnings"]
    assert site.output_of("echo $CUDA_VISIBLE_DEVICES", "--gpus=2") == f"{uuid(0)},{uuid(3)}\n"


def test_a_driver_that_is_not_loaded_is_named(node_with):
    node = node_with(STAND_IN_NO_DRIVER="1")
    assert node["gpus"] == 0 and any("Driver Not Loaded" in warning for warning in node["warnings"])


def test_declared_gpus_replace_those_found(site, node_with):
    assert node_with("--gpus=b200:2")["gpus_declared"]
    assert site.output_of("echo $CUDA_VISIBLE_DEVICES", "--gpus=2") == "0,1\n"


def test_up_finds_the_gpus_and_never_offers_one_twice(site, stand_in_nvml):
    assert (
        site.run(
            "up", "muster", "run", "--gpus=4", "printenv", "CUDA_VISIBLE_DEVICES", env=stand_in_nvml
        ).stdout.count("GPU-")
        == 4
    )
    site.config.write_text("nodes: [{names: 'n[1-2]'}]")
    assert "no GPUs" in site.refusal(
        "up", "--config", site.config, "muster", "run", "--gpus=1", "true", env=stand_in_nvml
    )
