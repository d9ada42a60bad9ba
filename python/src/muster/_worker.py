"""The program of an Executor's workers, and what the two say to each other.

Its text is sent as the job's command, so a node needs only Python and cloudpickle.
"""

from __future__ import annotations

import hmac
import os
import pickle
import select
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from typing import Any

import cloudpickle

NONCE_BYTES = 32


class Seals:
    """For one direction of one connection. Each holds only for its data and its place in the stream."""

    def __init__(self, key: bytes, direction: bytes) -> None:
        self._key = hmac.digest(key, direction, "sha256")

    def next(self, data: bytes) -> bytes:
        self._key = hmac.digest(self._key, b"next", "sha256")
        seal = hmac.new(self._key, b"data", "sha256")
        seal.update(data)
        return seal.digest()


class Link:
    """Messages over a socket. A pickle is code, and any user of the node can reach the port or take it: so
    nothing is believed without its seal."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection

    def greet(self, key: str, own_role: bytes, other_role: bytes) -> None:
        ours = os.urandom(NONCE_BYTES)
        self._socket.sendall(ours)
        theirs = self._read(NONCE_BYTES)
        self._outward = Seals(key.encode(), own_role + ours + theirs)
        self._inward = Seals(key.encode(), other_role + theirs + ours)
        self._socket.sendall(self._outward.next(b""))
        self._read_sealed(0)

    def send(self, message: object) -> None:
        data = pickle.dumps(message, protocol=4)
        size = len(data).to_bytes(8, "big")
        self._socket.sendall(b"".join((size, self._outward.next(size), data, self._outward.next(data))))

    def receive(self) -> Any:
        return pickle.loads(self._read_sealed(int.from_bytes(self._read_sealed(8), "big")))

    def close(self) -> None:
        self._socket.close()

    def _read_sealed(self, count: int) -> bytes:
        data = self._read(count)
        expected = self._inward.next(data)
        if not hmac.compare_digest(self._read(len(expected)), expected):
            raise ConnectionError("the other end does not have the key")
        return data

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


def end_if_abandoned(connection: socket.socket, listener: socket.socket, patience: float) -> None:
    """Even during a call, once the executor has hung up and has not dialled again for that long."""
    last_heard = time.monotonic()
    while (descriptor := connection.fileno()) >= 0:
        news = select.poll()
        news.register(descriptor, select.POLLRDHUP)
        news.register(listener, select.POLLIN)
        if dict(news.poll(0)).keys() != {descriptor}:
            last_heard = time.monotonic()
        elif time.monotonic() > last_heard + patience:
            os._exit(1)
        time.sleep(0.5)


def main(patience: float) -> None:
    key = os.environ.pop("MUSTER_EXECUTOR_KEY")
    sys.path.append(os.environ.pop("MUSTER_EXECUTOR_FOLDER"))  # For the modules beside the caller's script.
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
                watched = (connection, listener, patience)
                threading.Thread(target=end_if_abandoned, args=watched, daemon=True).start()
                while message := link.receive():
                    # A call is sent again if its answer was lost, and must not run again.
                    if message[0] != last_number:
                        last_number, last_answer = message[0], run(message[1])
                    link.send(last_answer)
                return


if __name__ == "__main__":
    main(float(sys.argv[1]))
