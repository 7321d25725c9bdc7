"""Keeps on disk the outcomes that no server has taken."""

import contextlib
import hashlib
import json
import os
import secrets
import time
from pathlib import Path

from ._errors import Error, ForbiddenError, StoreError, UnauthorizedError
from ._link import Json, Link


def _folder(link: Link) -> Path:
    state = os.environ.get("XDG_STATE_HOME", "")
    home = os.environ.get("BACKSTAY_HOME") or Path(state if os.path.isabs(state) else os.path.expanduser("~/.local/state"), "backstay")
    return Path(home, "servers", hashlib.sha256(link.record().encode()).hexdigest()[:16], "spool")


def keep(link: Link, request: Json) -> bool:
    folder = _folder(link)
    path = folder / f"{time.time_ns():020d}-{secrets.token_hex(4)}.tmp"
    try:
        for level in (*reversed(folder.parents[:3]), folder):
            level.mkdir(0o700, parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            json.dump(request, file)
            file.flush()
            os.fsync(file.fileno())
        path.rename(path.with_suffix(".waiting"))
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
    except OSError:
        return False
    return True


def deliver(link: Link) -> None:
    """Send what was kept, oldest first. Two processes may send the same one, which the server takes once."""
    paths = []
    with contextlib.suppress(OSError):
        paths = sorted(_folder(link).glob("*.waiting"))
    for path in paths:
        try:
            link.send(json.loads(path.read_bytes()))
            path.unlink()
        except (StoreError, UnauthorizedError):  # time or another token can mend these
            raise
        except (ForbiddenError, OSError):  # it waits for a caller that can send it
            pass
        except (Error, ValueError, KeyError):
            with contextlib.suppress(OSError):
                path.rename(path.with_suffix(".unreadable"))
