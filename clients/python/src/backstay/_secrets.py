"""Takes this process's secrets out of what it sends. The server knows their usual shapes, but not this environment."""

import json
import os
import re
from urllib.parse import quote_plus

from ._errors import InvalidError

_SHORTEST = 6  # shorter values are all over ordinary text
_DISTINCT = 12  # longer ones do not turn up in a name by chance
_HARMLESS = {"file", "path", "dir", "sock", "id", "name", "user", "type", "url", "host", "helper", "command"}
_ENDINGS = ("token", "secret", "password", "passwd", "passphrase", "apikey", "credential", "credentials")


def _is_secret(variable: str) -> bool:
    words = re.findall(r"[^_.-]+", variable.lower())
    if not words or words[-1] in _HARMLESS or variable in ("BACKSTAY_KEY", "BACKSTAY_IDEMPOTENCY_KEY"):
        return False
    if words[-1] in ("key", "auth", "pat", "pass", "cookie") or (words[-1] == "pwd" and len(words) > 1):
        return True
    return any(word.endswith(_ENDINGS) for word in words) or "api_key" in "_".join(words)


class Secrets:
    """Those of the environment as it is now, and a token."""

    def __init__(self, token: str) -> None:
        values = [token, *(value.strip() for name, value in os.environ.copy().items() if _is_secret(name))]
        forms = {
            form
            for value in values
            if len(os.fsencode(value)) >= _SHORTEST
            for form in (value, quote_plus(os.fsencode(value)), json.dumps(value, ensure_ascii=False)[1:-1])
        }
        self._forms = sorted(forms, key=lambda form: (-len(form), form))  # so that one that holds another goes whole

    def redact(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, "[redacted]")
        return text

    def check(self, what: str, name: str) -> str:
        """Refuse a name that cannot be stored as it is."""
        if re.search("[\ud800-\udfff]", name):  # the server would put another character there, and two keys could become one
            raise InvalidError(f"the {what} is not valid Unicode.\nName the effect without the lone surrogate")
        if any(len(form) >= _DISTINCT and form in name for form in self._forms):
            raise InvalidError(f"the {what} holds a secret, and it would be stored as it is.\nName the effect without it")
        return name
