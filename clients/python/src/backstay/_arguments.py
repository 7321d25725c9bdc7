"""What a call's arguments say of its action: its names, and a fingerprint that is the same in every process."""

import contextlib
import dataclasses
import datetime
import decimal
import enum
import functools
import hashlib
import inspect
import json
import pathlib
import re
import string
import typing
import uuid
from collections.abc import Callable, Collection, Mapping

from ._errors import InvalidError
from ._secrets import Secrets

Template = str | Callable[..., str]

# What LangChain, LangGraph and the Agents SDK pass to a tool differs from call to call.
_INJECTED = {"InjectedToolArg", "RunnableConfig", "Runtime", "ToolRuntime", "RunContextWrapper", "ToolContext"}
_INJECTED |= {"InjectedState", "InjectedStore", "InjectedToolCallId"}
_TEXTUAL = (decimal.Decimal, uuid.UUID, pathlib.PurePath, datetime.date, datetime.time, datetime.timedelta)


def _is_injected(hint: object) -> bool:
    if isinstance(hint, str):  # one that cannot be resolved
        return bool(_INJECTED.intersection(re.findall(r"\w+", hint)))
    kind = typing.get_origin(hint) or hint
    classes = getattr(kind, "__mro__", type(kind).__mro__)
    parts = [part for part in typing.get_args(hint) if not isinstance(part, str)]
    return any(c.__name__ in _INJECTED for c in classes) or any(map(_is_injected, parts))


def _data(value: object, secrets: Secrets, inside: tuple[int, ...] = ()) -> object:
    """Give it as JSON would hold it, with null for whatever is not data."""

    def part(item: object) -> object:
        return _data(item, secrets, (*inside, id(value)))

    if id(value) in inside or isinstance(value, type) or _is_injected(type(value)):
        return None
    if isinstance(value, enum.Enum):
        return part(value.value)
    if isinstance(value, str):
        return secrets.redact(value)  # a new token does not make it another action
    if isinstance(value, int | float):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    if isinstance(value, _TEXTUAL):
        return str(value)
    if isinstance(value, bytes | bytearray):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, Mapping):
        return {json.dumps(part(name)): part(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [part(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(json.dumps(part(item), sort_keys=True) for item in value)
    if dataclasses.is_dataclass(value):
        return part({field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)})
    if hasattr(type(value), "model_fields") and hasattr(value, "model_dump"):  # Pydantic
        return part(value.model_dump())
    return None


class _Strict(string.Formatter):
    """It refuses a value whose text, such as an address or a set's order, would give another key after a restart."""

    def convert_field(self, value: object, conversion: str | None) -> object:
        if not isinstance(value, (str, int, float, enum.Enum, *_TEXTUAL)):
            raise TypeError(f"a {type(value).__name__} has no lasting text")
        return super().convert_field(value.value if isinstance(value, enum.Enum) else value, conversion)


class Parameters:
    """Those of one function."""

    def __init__(self, function: Callable[..., object], ignore: Collection[str], *templates: Template) -> None:
        self._function, self._signature, self._ignore = function, inspect.signature(function), {"self", "cls", *ignore}
        fields = [field for text in templates if isinstance(text, str) for _, field, _, _ in _Strict().parse(text) if field is not None]
        for name in [*ignore, *(re.split(r"[.\[]", field)[0] for field in fields)]:
            if name not in self._signature.parameters:
                raise InvalidError(f"the function has no parameter {name!r}.\nName one of: {', '.join(self._signature.parameters)}")
        self.returns_nothing = self._signature.return_annotation in (None, "None")

    @functools.cached_property
    def _left_out(self) -> set[str]:
        hints = {name: parameter.annotation for name, parameter in self._signature.parameters.items()}
        with contextlib.suppress(Exception):
            hints |= typing.get_type_hints(self._function, include_extras=True)
        return self._ignore | {name for name, hint in hints.items() if _is_injected(hint)}

    def bind(self, args: tuple[object, ...], kwargs: dict[str, object]) -> inspect.BoundArguments:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound

    def fingerprint(self, bound: inspect.BoundArguments, secrets: Secrets) -> str:
        data = {name: _data(value, secrets) for name, value in bound.arguments.items() if name not in self._left_out}
        text = json.dumps({name: value for name, value in data.items() if value is not None}, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:32]


def fill(what: str, template: Template, bound: inspect.BoundArguments) -> str:
    if isinstance(template, str):
        try:
            return _Strict().vformat(template, (), bound.arguments)
        except (LookupError, AttributeError, TypeError, ValueError) as error:
            raise InvalidError(f"the {what} {template!r} cannot be filled in: {error}.\nUse text or numbers, or give a function") from None
    name: object = template(*bound.args, **bound.kwargs)
    if not isinstance(name, str):
        raise InvalidError(f"the function for the {what} returned a {type(name).__name__}.\nReturn text")
    return name
