"""Gets a request to one of an agent's servers."""

import contextlib
import http.client
import ipaddress
import json
import os
import random
import re
import socket
import ssl
import time
import urllib.request
from typing import Any
from urllib.error import URLError
from urllib.parse import quote, urlsplit

from . import _process
from ._errors import InvalidError, StoreError, TooFastError, refusal
from ._private import Private

Json = dict[str, Any]

LONGEST_HOLD = 25.0
_ANSWER_WITHIN = 13.0


def backoff(tries: int, first: float, longest: float) -> float:
    return min(first * 2.0 ** min(tries - 1, 30), longest) * random.uniform(0.5, 1)


def _address(text: str) -> str:
    with contextlib.suppress(ValueError):
        url = urlsplit(text := text.strip().rstrip("/"))
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not re.search(r"[^!-~]|[@?#]", text):
            return text
    raise InvalidError("BACKSTAY_URL must be a server's address, such as https://backstay.example.com, or several with commas between")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"


def _opener(server: str) -> urllib.request.OpenerDirector:
    """Make one that follows no redirect, which would take the token elsewhere."""
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    if not _is_loopback(urlsplit(server).hostname or ""):
        opener.add_handler(urllib.request.ProxyHandler())
    elif server.startswith("http:"):
        return opener
    opener.add_handler(urllib.request.HTTPSHandler())
    return opener


class Link:
    def __init__(self, agent: str, url: str, token: str, patience: float) -> None:
        url = url or os.environ.get("BACKSTAY_URL", "")
        self.token = (token or os.environ.get("BACKSTAY_TOKEN", "")).strip()
        self._agent = agent or os.environ.get("BACKSTAY_AGENT", "") or "-"
        self._servers = [_address(text) for text in url.split(",")] if url else []
        self._private = None if url else Private(agent)
        self._database = os.environ.get("BACKSTAY_DB", "")
        self._patience, self._answering = patience, 0
        if url and self._database:
            raise InvalidError("BACKSTAY_URL and BACKSTAY_DB are both set, and may name different records.\nUnset one")
        if url and not re.fullmatch("[!-~]+", self.token):
            raise InvalidError("BACKSTAY_URL is set, and BACKSTAY_TOKEN holds no token.\nA person makes one with: backstay token create")

    def connect(self) -> None:
        """Learn the agent's name, where that takes a server of its own."""
        if self._private:
            self._agent = self._private.greeting()["agent"]

    def record(self) -> str:
        """Name the record, in the way of the backstay command, so that each can deliver what the other has kept."""
        if self._private:
            return f"private {re.sub(r'//.*@|[?].*', '', self._database)} {self._agent}"
        return f"{self._servers[0]} {self.token[: len('bst_0123456789')] if self._agent == '-' else self._agent}"

    def owner(self) -> Json | None:
        # A private server names its parent, which it can do where there is no /proc.
        parent: Json = json.loads(self._private.greeting().get("parent", "{}")) if self._private else {}
        return parent if parent.get("pid") == os.getpid() else _process.identity()

    def request(self, path: str, body: Json | None = None, repeatable: bool = True) -> Json:
        """Make one that is whole, so that it can be kept and sent by another process. It holds no token."""
        run = os.environ if os.environ.get("BACKSTAY_AGENT", "") in ("", self._agent) else dict[str, str]()
        if not re.fullmatch("([1-9][0-9]{0,17})?", epoch := run.get("BACKSTAY_EPOCH", "")):
            raise InvalidError(f"BACKSTAY_EPOCH is {epoch!r}, which is not an epoch.\nLeave it to backstay run, or unset it")
        request: Json = {"Method": "GET", "Path": f"/v1/agents/{quote(self._agent, safe='')}{path}", "Repeatable": repeatable}
        request |= {"Epoch": int(epoch or 0), "Task": run.get("BACKSTAY_TASK", ""), "Claim": run.get("BACKSTAY_CLAIM", "")}
        return request if body is None else request | {"Method": "POST", "Body": {k: v for k, v in body.items() if v is not None}}

    def send(self, request: Json, hold: float = 0) -> Json:
        """Try each server in turn, for as long as its patience lasts and another try can do no harm."""
        began, count, tries, unanswered = time.monotonic(), max(len(self._servers), 1), 0, False
        while True:
            at, tries = self._answering, tries + 1
            try:
                return self._round_trip(at, request, hold)
            except StoreError as error:
                error.unanswered = unanswered = unanswered or error.unanswered
                self._answering = (at + 1) % count
                hopeless = isinstance(error.__cause__, ssl.SSLCertVerificationError) or (unanswered and not request["Repeatable"])
                if hopeless or (time.monotonic() - began > self._patience and tries >= count):
                    raise
            if tries % count == 0:
                time.sleep(backoff(tries // count, 0.05, 1))

    def _round_trip(self, at: int, request: Json, hold: float) -> Json:
        to = self._private.greeting() if self._private else {"url": self._servers[at], "token": self.token}
        headers = {"Authorization": "Bearer " + to["token"], "Content-Type": "application/json"}
        for name in ("Epoch", "Task", "Conversation"):
            if request.get(name):
                headers["Backstay-" + name] = quote(os.fsencode(str(request[name])), safe="")
        if request.get("Claim"):  # as its bytes are
            headers["Backstay-Claim"] = os.fsencode(request["Claim"]).decode("latin-1")
        if re.fullmatch("[0-9a-f-]+", trace := os.environ.get("TRACEPARENT", "")):
            headers["Traceparent"] = trace
        data = json.dumps(request["Body"]).encode() if "Body" in request else None
        sent = urllib.request.Request(to["url"] + request["Path"], data, headers, method=request["Method"])
        try:
            with _opener(to["url"]).open(sent, timeout=_ANSWER_WITHIN + hold) as response:
                status, text = response.status, response.read()
        except (OSError, http.client.HTTPException) as error:
            cause = error.reason if isinstance(error, URLError) and isinstance(error.reason, OSError) else error
            raise _out_of_reach(to["url"], cause) from cause
        return _answer_in(to["url"], status, text)


def _out_of_reach(server: str, cause: object) -> StoreError:
    if isinstance(cause, ssl.SSLCertVerificationError):
        return StoreError(f"the server {server} is not trusted: {cause}.\nName the file of its certificate's authority in SSL_CERT_FILE")
    error = StoreError(f"the server {server} cannot be used: {cause}\nSee that it is running and can reach its store, then try again.")
    error.unanswered = not isinstance(cause, ConnectionRefusedError | socket.gaierror)
    return error


def _answer_in(server: str, status: int, text: bytes) -> Json:
    try:
        answer = json.loads(text)
    except ValueError:
        answer = None
    if isinstance(answer, dict) and status == 200:
        return answer
    if isinstance(answer, dict) and isinstance(answer.get("code"), str):
        error = refusal(answer)
        if isinstance(error, StoreError):
            error.unanswered = not isinstance(error, TooFastError)
        raise error
    if status == 200 or status >= 500:
        raise _out_of_reach(server, f"it answered {status}, and not as backstay does")
    raise InvalidError(f"{server} answered {status}.\nSee that BACKSTAY_URL names a backstay server, of this version or a later one")
