"""Stands in for a model's server: it listens where muster says, and tells of its health and its load."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        others = threading.active_count() - 2
        answers = {"/health": "ok", "/metrics": f"requests_under_way {others}"}
        usual = f"revision {os.environ['MUSTER_REVISION']} on {os.environ['MUSTER_NODE']} got {self.path}"
        body = f"{answers.get(self.path, usual)}\n".encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: object) -> None:
        pass


if __name__ == "__main__":
    ThreadingHTTPServer(("", int(os.environ["MUSTER_PORT"])), Handler).serve_forever()
