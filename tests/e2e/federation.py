"""Three clusters, of which the first knows the others, each through a link that a test can cut."""

import getpass
import json
import select
import socket
import socketserver
import threading

from harness import Site, eventually


class Link(socketserver.ThreadingTCPServer):
    """Carries connections to a server. After cut_at(), it goes down in the middle of a submission."""

    daemon_threads = True

    def __init__(self, address):
        super().__init__(("127.0.0.1", 0), None)
        self.target = ("127.0.0.1", int(address.rpartition(":")[2]))
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.is_down = False
        self.loses = None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def cut_at(self, part):
        """The submission's "request" is lost, or its "answer"."""
        self.loses = part

    def finish_request(self, client, _):
        if self.is_down:
            return
        try:
            with socket.create_connection(self.target) as server:
                self.carry(client, server)
        except OSError:
            pass

    def carry(self, client, server):
        is_submission = False
        while True:
            source = select.select([client, server], [], [])[0][0]
            if not (data := source.recv(1 << 16)):
                return
            is_submission |= data.startswith(b"POST /v1/jobs ")
            if is_submission and self.loses == ("request" if source is client else "answer"):
                self.loses, self.is_down = None, True
                return
            (server if source is client else client).sendall(data)


class Federation:
    def __init__(self, home):
        self.home, self.peers, self.links = home, {}, {}
        trust = [{"cluster": "home", "users": [getpass.getuser()]}]
        listed = []
        # A link can tell a submission only without TLS.
        for name, price, scheme in (("east", 3, "http://"), ("west", 2, "")):
            (home.folder / name).mkdir()
            peer = self.peers[name] = Site(home.binary, home.folder / name)
            peer.start_cluster(
                1, json.dumps({"federation": {"name": name, "trust": trust}, "prices": {"gpus": price}})
            )
            link = self.links[name] = Link(peer.json("status")["address"])
            listed.append({"name": name, "server": scheme + link.address, "token": peer.token("--peer=home")})
        home.start_cluster(1, json.dumps({"federation": {"name": "home", "peers": listed}}))

    def clusters(self):
        return {each["name"]: each for each in self.home.api("GET", "/v1/clusters")[1]["clusters"]}

    def mend(self, name):
        self.links[name].is_down = False
        eventually(lambda: not any(self.clusters()[name][key] for key in ("trouble", "undelivered")), name)

    def having(self, job_name):
        """The cluster of each job of that name."""
        sites = {"home": self.home, **self.peers}
        return [
            name
            for name, site in sites.items()
            for job in site.json("jobs", "--all")
            if job["name"] == job_name
        ]

    def shut_down(self):
        for link in self.links.values():
            link.shutdown()
            link.server_close()
        statuses = [status for peer in self.peers.values() for status in peer.shut_down()]
        assert not "".join(report.read_text() for report in self.home.folder.glob("*/sanitizer.*"))
        assert not any(statuses)
