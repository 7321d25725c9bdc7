"""Identifies a process for good, as backstay itself does. It reads Linux's /proc, and elsewhere can tell nothing."""

import os
import socket
from pathlib import Path
from typing import Any

# The fields of proc_pid_stat(5) that follow the name, which it numbers from 3.
_STATE, _THREADS, _START = 3 - 3, 20 - 3, 22 - 3


def _stat(pid: int) -> list[bytes]:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()


def identity() -> dict[str, Any] | None:
    pid = os.getpid()
    try:
        if os.readlink("/proc/self") != str(pid):  # it is another namespace's table
            return None
        return {
            "host": socket.gethostname(),
            "boot": Path("/proc/sys/kernel/random/boot_id").read_text()[:18],
            "ns": os.readlink("/proc/self/ns/pid").strip("pid:[]"),
            "pid": pid,
            "start": int(_stat(pid)[_START]),
        }
    except (OSError, IndexError):
        return None


def is_gone(owner: dict[str, Any]) -> bool:
    """Be true only with proof: a process of another boot or container, or one that is hidden, may be alive."""
    here, pid = identity(), owner.get("pid", 0)
    if not here or pid <= 0 or (owner.get("boot"), owner.get("ns")) != (here["boot"], here["ns"]):
        return False
    try:
        fields = _stat(pid)
        # A leader shows as a zombie while its other threads still run.
        return int(fields[_START]) != owner["start"] or fields[_STATE] == b"X" or (fields[_STATE], fields[_THREADS]) == (b"Z", b"1")
    except (OSError, IndexError):
        pass
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False
