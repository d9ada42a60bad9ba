"""muster doctor."""

import json

import pytest
from harness import free_port


def examine(site, *flags, **options):
    result = site.run("doctor", "--json", "--state", site.folder / "n1", *flags, check=False, **options)
    found = {each["check"]: each for each in json.loads(result.stdout)}
    assert result.returncode == any(each["verdict"] == "failed" for each in found.values())
    assert all(bool(each["remedy"]) == (each["verdict"] != "ok") for each in found.values())
    return found


def verdicts(found, *checks):
    return [found[check]["verdict"] for check in checks]


def test_a_joined_node_is_found_well_and_is_not_disturbed(site, stand_in_nvml):
    site.start_cluster(1, tcp=True)
    found = examine(site, env=stand_in_nvml)
    checks = ("driver", "agent", "server", "certificate", "offset", "credential")
    assert verdicts(found, *checks) == ["ok"] * len(checks)
    assert found["driver"]["finding"] == "4 h100 GPUs"
    kind, secret, pin = site.json("node", "join-command")["token"].split("-")
    assert verdicts(examine(site, "--token", f"{kind}-{secret}0-{pin}"), "credential") == ["failed"]
    assert "n1 is down" not in site.server.log.read_text()
    assert "ok agent it runs, in" in " ".join(site.words("doctor", "--state", site.folder / "n1"))


def test_it_tries_a_join_command_without_joining(site):
    join = site.start_cluster(0).json("node", "join-command")
    assert verdicts(examine(site), "agent", "server") == ["warning", "warning"]
    found = examine(site, "--server", join["server"], "--token", join["token"])
    assert verdicts(found, "server", "credential") == ["ok", "ok"]
    assert site.json("nodes") == [] and not (site.folder / "n1").exists()

    kind, secret, pin = join["token"].split("-")
    forged = examine(site, "--server", join["server"], "--token", f"{kind}-{secret}0-{pin}")
    assert verdicts(forged, "server", "credential") == ["ok", "failed"]
    impostor = examine(site, "--server", join["server"], "--token", f"{kind}-{secret}-{'0' * len(pin)}")
    assert verdicts(impostor, "certificate") == ["failed"] and "credential" not in impostor
    away = examine(site, "--server", f"127.0.0.1:{free_port()}", "--token", join["token"])
    assert "Connection refused" in away["server"]["finding"]
    assert verdicts(examine(site, "--token", "nonsense"), "credential") == ["failed"]


def test_it_says_when_a_node_has_been_revoked_or_its_folder_is_damaged(site):
    site.start_cluster(1, tcp=True)
    site.agents["n1"].stop()
    site.run("node", "revoke", "n1")
    assert "revoked" in examine(site)["credential"]["finding"]
    (site.folder / "n1/agent.json").write_text("{")
    assert "delete it" in examine(site)["credential"]["remedy"]


def test_it_names_a_gpu_that_cannot_be_opened(site, stand_in_nvml):
    driver = examine(site, env={**stand_in_nvml, "STAND_IN_LOST": "2"})["driver"]
    assert driver["verdict"] == "failed" and "GPU 2" in driver["finding"]


@pytest.mark.root
def test_without_root_it_says_what_would_not_be_enforced(site):
    cgroups = examine(site, user="nobody")["cgroups"]
    assert "not enforced" in cgroups["finding"] and "as root" in cgroups["remedy"]
