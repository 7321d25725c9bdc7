"""The server that a program starts for itself. It ends when its input closes, which the system sees to even after kill -9."""

import contextlib
import json
import os
import subprocess
import threading
import weakref
from collections.abc import Callable
from typing import IO, Any

from ._errors import StoreError, refusal

_MISSING = (
    "the backstay program is not on PATH, and BACKSTAY_URL names no server.\n"
    "Install it with: go install github.com/backstay/backstay/cmd/backstay@latest"
)

# A fork waits for this, so that no child is left holding a pipe that it does not know of.
_starting = threading.RLock()
_servers: "weakref.WeakSet[Private]" = weakref.WeakSet()


class Private:
    def __init__(self, agent: str) -> None:
        self._argv = ["backstay", *([f"--agent={agent}"] if agent else []), "serve-private"]
        # A later one must find the same agent in the same store.
        self._folder, self._environ = os.getcwd(), os.environ.copy()
        self._process: subprocess.Popen[bytes] | None = None
        self._greeting: dict[str, Any] = {}
        self._stop: Callable[[], object] = lambda: None

    def greeting(self) -> dict[str, Any]:
        """Give the url, token and agent of one that is running."""
        with _starting:
            if self._process is None or self._process.poll() is not None:
                self._start()
            return self._greeting

    def _start(self) -> None:
        self._stop()
        self._process, pipe, merged = None, subprocess.PIPE, subprocess.STDOUT
        try:
            process = subprocess.Popen(self._argv, stdin=pipe, stdout=pipe, stderr=merged, cwd=self._folder, env=self._environ)
        except OSError as error:
            missing = isinstance(error, FileNotFoundError) and error.filename == "backstay"
            raise StoreError(_MISSING if missing else f"backstay cannot be started: {error}") from None
        self._stop = weakref.finalize(self, _end, process)
        assert process.stdout
        try:
            with process.stdout:
                self._greeting = _greeting_in(process.stdout)
        except BaseException:
            self._stop()
            raise
        self._process = process
        _servers.add(self)

    def disown(self) -> None:
        """Let go of the parent's, in a child."""
        if self._process:
            self._process.returncode = 0  # it is not this process's to wait for
            self._stop()
            self._process = None


def _greeting_in(output: IO[bytes]) -> dict[str, Any]:
    code, complaint = "store", ""
    for line in output:
        if not line.startswith(b"{"):
            complaint += line.decode(errors="replace")
        elif "url" in (said := json.loads(line)):
            return dict(said)
        else:
            code = said["code"]
    raise refusal({"code": code, "detail": complaint.strip().removeprefix("backstay: ") or "backstay ended as it started"})


def _end(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin
    process.stdin.close()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(0.5)


def _in_child() -> None:
    _starting.release()
    for server in _servers:
        server.disown()


os.register_at_fork(before=_starting.acquire, after_in_parent=_starting.release, after_in_child=_in_child)
