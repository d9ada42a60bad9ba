"""Finds a server as the commands do, and speaks HTTP with it."""

from __future__ import annotations

import hashlib
import http.client
import json
import os
import socket
import ssl
import time
import urllib.parse
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from muster.errors import MusterError, Unavailable

DEFAULT_PORT = 7420
PATIENCE = 60.0
RETRY_FOR = 30.0
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def pauses(longest: float = 1.0) -> Iterator[float]:
    pause = 0.01
    while True:
        yield pause
        pause = min(pause * 1.5, longest)


def _saved_login() -> dict[str, str]:
    path = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "muster/login.json"
    try:
        return dict(json.loads(path.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise MusterError(f"'{path}' can't be read: {error}", hint="`muster logout` removes it") from error


def _nearby_socket() -> str:
    own = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    for role in ("muster", "muster-agent"):
        for path in (own / role / "muster.sock", Path("/var/lib") / role / "muster.sock"):
            if os.access(path, os.W_OK):
                return f"unix:{path}"
    raise Unavailable("no server or agent runs on this machine", "unavailable", "name one in MUSTER_SERVER")


def _elements(der: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Of a sequence in DER, each whole and without its head."""
    while der:
        head = 2 + (der[1] & 0x7F if der[1] & 0x80 else 0)
        end = head + (int.from_bytes(der[2:head], "big") if der[1] & 0x80 else der[1])
        yield der[:end], der[head:end]
        der = der[end:]


def _pin_of(certificate: bytes) -> str:
    """The SHA-256 of its public key, which follows the serial, algorithm, issuer, dates and subject."""
    signed = next(_elements(next(_elements(certificate))[1]))[1]
    fields = [whole for whole, _ in _elements(signed) if whole[0] != 0xA0]
    return hashlib.sha256(fields[5]).hexdigest()


def _refusal_in(response: http.client.HTTPResponse) -> MusterError:
    with response:
        try:
            error = json.load(response)["error"]
        except (ValueError, KeyError, TypeError):
            return MusterError(f"the answer, with status {response.status}, is not muster's")
    kind = Unavailable if error["code"] == "unavailable" else MusterError
    return kind(error["message"], error["code"], error["hint"])


def _as_text(value: object) -> str:
    """Of a path, a job, or a duration."""
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.3f}s"
    if isinstance(value, os.PathLike) or hasattr(value, "ref"):
        return str(value)
    raise TypeError(f"no field takes a {type(value).__name__}")


class Server:
    def __init__(self, address: str | None, token: str | None) -> None:
        address = address or os.environ.get("MUSTER_SERVER", "")
        token = (token or os.environ.get("MUSTER_TOKEN", "")).strip()
        if not address or not (token or address.startswith("unix:")):
            login = _saved_login()
            address = address or login.get("server", "")
            token = token or (login.get("token", "") if address == login.get("server") else "")
        self.address = address or _nearby_socket()
        self._token = token or os.environ.get("MUSTER_JOB_TOKEN", "")
        self._has_answered = False

    def _dial(self, address: str) -> socket.socket:
        if address.startswith(("unix:", "/")):
            local = socket.socket(socket.AF_UNIX)
            try:
                local.connect(address.removeprefix("unix:"))
            except OSError:
                local.close()
                raise
            return local

        url = urllib.parse.urlsplit(address if "//" in address else f"https://{address}")
        if self._token.count("-") != 2:
            hint = "run `muster login`, or put one in MUSTER_TOKEN"
            raise MusterError(f"{address} is reached over TCP, which needs a token", "unauthenticated", hint)
        if url.scheme == "http" and url.hostname not in LOOPBACK:
            raise MusterError("plain HTTP is only for loopback", hint="leave out http://")
        plain = socket.create_connection((url.hostname, url.port or DEFAULT_PORT), timeout=10)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return plain if url.scheme == "http" else self._pinned(plain)

    def _pinned(self, plain: socket.socket) -> ssl.SSLSocket:
        """Trust comes from the pin in the token, not from a name or an authority."""
        pin = self._token.rpartition("-")[2]
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        # The name asks for that key, of a server that has several.
        secure = context.wrap_socket(plain, server_hostname=f"{pin[:32]}.pin.invalid")
        if _pin_of(secure.getpeercert(binary_form=True) or b"") != pin:
            secure.close()
            raise MusterError("the server's key is not the one that the token names", "unauthenticated")
        return secure

    def _connect(self) -> socket.socket:
        """Of several servers, only the leader listens."""
        addresses = [self.address] if self.address.startswith(("unix:", "/")) else self.address.split(",")
        for address in addresses[:-1]:
            try:
                return self._dial(address.strip())
            except OSError:
                continue
        return self._dial(addresses[-1].strip())

    def _send(
        self, method: str, target: str, body: bytes | None, headers: Mapping[str, str], timeout: float | None
    ) -> socket.socket:
        connection = http.client.HTTPConnection("muster")
        connection.sock = stream = self._connect()
        stream.settimeout(timeout)
        bearer = {"Authorization": f"Bearer {self._token}"} if self._token else {}
        # If it refuses before it has read all, its answer says why.
        with suppress(BrokenPipeError):
            connection.request(method, target, body, {"Connection": "close", **bearer, **headers})
        return stream

    def open(
        self,
        method: str,
        target: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float | None = PATIENCE,
    ) -> http.client.HTTPResponse:
        """The answer, to be read and closed. A server that has answered before is given time to restart."""
        give_up_at = time.monotonic() + RETRY_FOR
        for pause in pauses():
            try:
                with self._send(method, target, body, headers or {}, timeout) as stream:
                    response = http.client.HTTPResponse(stream, method=method)
                    response.begin()
                self._has_answered = True
                if response.status < 300:
                    return response
                error = _refusal_in(response)
            except (OSError, http.client.HTTPException) as trouble:
                error = Unavailable(f"cannot reach the server at {self.address}: {trouble}", "unavailable")
            may_pass = isinstance(error, Unavailable) and (self._has_answered or "," in self.address)
            if not may_pass or time.monotonic() > give_up_at:
                break
            time.sleep(pause)
        raise error

    def call(
        self, method: str, target: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Any:
        data = (
            body if body is None or isinstance(body, bytes) else json.dumps(body, default=_as_text).encode()
        )
        with self.open(method, target, data, headers) as response:
            return json.load(response)

    def upgrade(self, target: str, protocol: str) -> socket.socket:
        """The bare connection. Its head is read a byte at a time, since the other end may speak at once."""
        stream = self._send("GET", target, None, {"Connection": "Upgrade", "Upgrade": protocol}, PATIENCE)
        try:
            head = b""
            while not head.endswith(b"\r\n\r\n") and (byte := stream.recv(1)):
                head += byte
            if not head.startswith(b"HTTP/1.1 101"):
                error = json.loads(stream.recv(65536) or "{}").get(
                    "error", {"message": "the connection was lost"}
                )
                raise MusterError(error["message"], error.get("code", "unavailable"), error.get("hint", ""))
        except BaseException:
            stream.close()
            raise
        stream.settimeout(None)
        return stream
