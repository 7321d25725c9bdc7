"""A result on its way into the record, and out."""

import base64
import contextlib
import json

from ._errors import OutputLostError
from ._link import Json
from ._secrets import Secrets

_MAX_BYTES = 1 << 20
_FLAWS = {"lost": "was lost", "cut": "was cut", "redacted": "had secrets redacted", "mixed": "is mixed with other output"}


def encode(value: object, secrets: Secrets) -> Json:
    """It cannot fail an action, whose effect has happened whether or not its result encodes."""
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        data = (clean := secrets.redact(text)).encode()
    except Exception:
        return {"output_flaws": {"lost": True}}
    flaws = {"cut": len(data) > _MAX_BYTES, "redacted": clean != text}
    return {"output": base64.b64encode(data[:_MAX_BYTES]).decode(), "output_flaws": flaws}


def decode(key: str, reply: Json) -> object:
    """It never passes a damaged result off as a whole one."""
    flaw = next((words for name, words in _FLAWS.items() if reply.get("output_flaws", {}).get(name)), None)
    if flaw is None:
        with contextlib.suppress(ValueError):
            return json.loads(base64.b64decode(reply.get("output", "")) or "null")
    advice = "The effect stands. Read what you need from the outside system."
    raise OutputLostError(f"{key} is confirmed, but its recorded result {flaw or 'is not JSON'}.\n{advice}")
