"""Hosts for tests and benchmarks: network namespaces of our own, on one bridge that leads nowhere else."""

import subprocess
from collections.abc import Mapping


class Lan:
    """Each host has the address 10.77.0.NUMBER, and ends with the `cat` that holds its namespace."""

    def __init__(self, numbers: Mapping[str, int]) -> None:
        hold = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
        self.holders = {
            name: subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            for name in ("switch", *numbers)
        }
        self.address = {name: f"10.77.0.{number}" for name, number in numbers.items()}
        # For each host, the words that run a command there.
        self.inside = {
            name: ["nsenter", f"--net=/proc/{holder.pid}/ns/net"] for name, holder in self.holders.items()
        }
        for holder in self.holders.values():
            assert holder.stdout and holder.stdout.readline(), "a namespace could not be made"

        self.ip("switch", "link add name lan type bridge", "link set dev lan up")
        for name, address in self.address.items():
            self.ip(
                "switch", f"link add name to-{name} type veth peer name eth0 netns {self.holders[name].pid}"
            )
            self.ip("switch", f"link set dev to-{name} master lan up")
            self.ip(name, "link set lo up", f"addr add {address}/24 dev eth0", "link set eth0 up")

    def ip(self, host: str, *commands: str) -> None:
        subprocess.run(
            [*self.inside[host], "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True
        )

    def cut(self, host: str) -> None:
        """At the switch, so that the host itself sees nothing wrong."""
        self.ip("switch", f"link set dev to-{host} nomaster")

    def mend(self, host: str) -> None:
        self.ip("switch", f"link set dev to-{host} master lan")

    def __enter__(self) -> "Lan":
        return self

    def __exit__(self, *_: object) -> None:
        for holder in self.holders.values():
            holder.communicate()
