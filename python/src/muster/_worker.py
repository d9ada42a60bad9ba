"""The program of an Executor's workers, and what the two say to each other.

Its text is sent as the job's command, so a node needs only Python and cloudpickle.
"""

from __future__ import annotations

import hmac
import os
import pickle
import socket
import sys
import traceback
from contextlib import suppress
from typing import Any

import cloudpickle

NONCE_BYTES = 32


class Link:
    """Messages over a socket. A pickle is code, and any user of the node can reach the port or take it: so
    each end proves that it has the key before the other reads one."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection

    def greet(self, key: str, own_role: bytes, other_role: bytes) -> None:
        ours = os.urandom(NONCE_BYTES)
        self._socket.sendall(ours)
        theirs = self._read(NONCE_BYTES)
        self._socket.sendall(hmac.digest(key.encode(), own_role + theirs, "sha256"))
        expected = hmac.digest(key.encode(), other_role + ours, "sha256")
        if not hmac.compare_digest(self._read(len(expected)), expected):
            raise ConnectionError("the other end does not have the key")

    def send(self, message: object) -> None:
        data = pickle.dumps(message, protocol=4)
        self._socket.sendall(len(data).to_bytes(8, "big") + data)

    def receive(self) -> Any:
        return pickle.loads(self._read(int.from_bytes(self._read(8), "big")))

    def close(self) -> None:
        self._socket.close()

    def _read(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            piece = self._socket.recv(min(count - len(data), 1 << 20))
            if not piece:
                raise ConnectionError("the connection was lost")
            data += piece
        return bytes(data)


def run(call: bytes) -> tuple[bytes, str]:
    """Its result; or its exception, and that as text."""
    try:
        function, arguments, keywords = pickle.loads(call)
        return cloudpickle.dumps(function(*arguments, **keywords)), ""
    except BaseException as error:
        text = traceback.format_exc()
        try:
            return cloudpickle.dumps(error), text
        except Exception:
            return cloudpickle.dumps(RuntimeError(repr(error))), text
    finally:
        sys.stdout.flush()


def main(patience: float) -> None:
    key = os.environ.pop("MUSTER_EXECUTOR_KEY")
    last_number, last_answer = None, (b"", "")
    # If nobody asks anything for that long, the executor is gone.
    with (
        socket.create_server(("127.0.0.1", int(os.environ["MUSTER_PORT"]))) as listener,
        suppress(socket.timeout),
    ):
        listener.settimeout(patience)
        while True:
            with listener.accept()[0] as connection, suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.settimeout(10)
                link = Link(connection)
                link.greet(key, b"worker", b"executor")
                connection.settimeout(patience)
                while message := link.receive():
                    # A call is sent again if its answer was lost, and must not run again.
                    if message[0] != last_number:
                        last_number, last_answer = message[0], run(message[1])
                    link.send(last_answer)
                return


if __name__ == "__main__":
    main(float(sys.argv[1]))
