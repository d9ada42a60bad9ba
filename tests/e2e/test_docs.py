"""The manual's commands and links."""

import re
import shlex
import subprocess

from harness import ROOT
from test_commands import commands_of

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks_in(page):
    return re.findall(r"^ *```sh\n(.*?)```", page.read_text(), re.DOTALL | re.MULTILINE)


def muster_commands_in(page):
    """Each as its words after `muster`, up to what is the shell's or another program's."""
    lines = [line for block in blocks_in(page) for line in block.replace("\\\n", " ").splitlines()]
    for line in lines + re.findall(r"`(muster [a-z][^`\n]*)`", page.read_text()):
        if found := re.search(r"(?:^|\| |\$\()\s*muster (.*?)(?: -- | [|<>&]|\)|$)", line):
            yield shlex.split(found[1], comments=True)


def test_the_readmes_commands_run(site, stand_in_nvml):
    programs = site.folder / "bin"
    programs.mkdir()
    for name in ("nvidia-smi", "torchrun"):
        (programs / name).write_text(f'#!/bin/sh\necho "{name} has $CUDA_VISIBLE_DEVICES"\n')
        (programs / name).chmod(0o755)
    (block,) = [block for block in blocks_in(PAGES[0]) if block.startswith("muster run")]
    machine = {**stand_in_nvml, "STAND_IN_GPUS": "8", "PATH": f"{programs}:{site.env['PATH']}"}
    shown = site.run("up", "--", "bash", "-ec", block, env=machine).stdout
    assert [line.count("GPU-") for line in shown.splitlines() if " has GPU-" in line] == [1, 8]


def test_muster_knows_every_command_and_flag_that_the_manual_names(site):
    known = [name.split() for name in commands_of(site)]
    seen = {tuple(words): page.name for page in PAGES for words in muster_commands_in(page)}
    assert len(seen) > 100
    for words, page in seen.items():
        name = next((name for name in known if list(words[: len(name)]) == name), words[:1])
        flags = words[len(name) :]
        # A sentence may end on a flag that takes a value.
        tries = (site.run(*name, "--help", *flags, *more, check=False) for more in ([], ["1"]))
        assert any(result.returncode == 0 for result in tries), f"{page}: muster {' '.join(words)}"


def test_the_manuals_shell_is_sound_and_its_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in PAGES:
        for block in blocks_in(page):
            assert subprocess.run(["bash", "-n"], input=block, text=True).returncode == 0, page
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (
                not anchor or anchor in anchors(target)
            ), f"{page.name}: {path}#{anchor}"
