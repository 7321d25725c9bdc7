"""An agent, and what it can do."""

import functools
import inspect
import math
import time
from collections.abc import Callable, Collection, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, cast
from urllib.parse import urlencode

from . import _spool
from ._action import Action, Call, beat
from ._arguments import Parameters, Template
from ._errors import InvalidError, StoreError, refusal
from ._link import LONGEST_HOLD, Json, Link
from ._manner import Awaiting, Blocking, finish
from ._secrets import Secrets

if TYPE_CHECKING:
    from typing_extensions import Unpack

F = TypeVar("F", bound=Callable[..., Any])
Seconds = float | timedelta

_FOREVER_MS = (2**63 - 1) // 10**6


class Question(TypedDict, total=False):
    goal: str
    tried: str
    recommendation: str
    task: str
    options: Sequence[str]
    timeout: Seconds
    wait: Seconds


def _seconds(what: str, span: Seconds) -> float:
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds >= 0:
        raise InvalidError(f"{what} is {span!r}.\nGive a number of seconds that is not negative, or a timedelta")
    return seconds


def _millis(what: str, span: Seconds, rounding: Callable[[float], int] = math.ceil) -> int:
    return rounding(min(_seconds(what, span) * 1000, _FOREVER_MS))


def _listed(what: str, texts: Collection[str]) -> list[str]:
    if isinstance(texts, str):
        raise InvalidError(f"{what} is one text.\nGive a list of them")
    return list(texts)


class Agent:
    """One agent's record. It is safe across threads and fork, and reads the environment at its first use.

    name picks the agent, which a private server makes if it is missing. url and token replace BACKSTAY_URL and
    BACKSTAY_TOKEN. patience is how long to keep trying a server that is out of reach.
    """

    def __init__(self, name: str = "", *, url: str = "", token: str = "", patience: Seconds = 10) -> None:
        self._open = functools.partial(Link, name, url, token, _seconds("patience", patience))

    @property
    def _link(self) -> Link:
        # Of threads that race, all get the first one's. A lock would have to be kept whole across fork.
        return cast(Link, self.__dict__.get("link") or self.__dict__.setdefault("link", self._open()))

    def action(
        self,
        key: Template,
        *,
        name: str = "",
        target: Template = "",
        task: Template = "",
        probe: Callable[..., object] | None = None,
        settle: Seconds = 0,
        idempotent: bool | Seconds = False,
        retries: int = 0,
        wait: Seconds = 0,
        irreversible: bool = False,
        ignore: Collection[str] = (),
        passes: tuple[type[BaseException], ...] = (),
    ) -> Callable[[F], F]:
        """Make a function, sync or async, an action: it makes its effect unless that has already happened.

        key names the effect for good. It, target and task are templates over the arguments, or functions of them.
        name and target are what rules and grants know it by. irreversible makes it need approval.
        probe gets the same arguments, and returns the result or raises Absent.
        settle is the longest that a write can take to land and to show. Without it a probe can only confirm.
        idempotent is how long the service ignores a repeat under attempt().idempotency_key, or True for ever.
        retries is how many more attempts a call may make where that is safe, and wait how long it waits for a person.
        ignore names parameters to leave out of the fingerprint, and passes exceptions to raise unchanged.
        """
        terms: Json = {"probe": probe is not None, "irreversible": irreversible, "settle_ms": _millis("settle", settle) or None}
        terms["idempotent_ms"] = _FOREVER_MS if idempotent is True else _millis("idempotent", idempotent or 0, math.floor)
        names: dict[str, Template] = {"key": key, "action": lambda *_, **__: name, "target": target, "task": task}
        patience = _seconds("wait", wait)
        if not isinstance(retries, int) or retries < 0:
            raise InvalidError(f"retries is {retries!r}.\nGive a whole number that is not negative")

        def decorate(function: F) -> F:
            if not inspect.isroutine(function) and not isinstance(function, functools.partial):
                raise InvalidError(f"a {type(function).__name__} is not a function.\nPut @action(key=...) below any other decorator")
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise InvalidError("a generator returns before it has made its effect.\nMake a plain function the action")
            if inspect.iscoroutinefunction(probe) and not inspect.iscoroutinefunction(function):
                raise InvalidError("the probe is async, and the function is not.\nMake them the same")
            parameters = Parameters(function, _listed("ignore", ignore), key, target, task)
            action = Action(function, parameters, names, terms, probe, retries, patience, passes)

            def blocking(*args: object, **kwargs: object) -> object:
                return finish(Call(action, self._link, Blocking(), args, kwargs).make())

            async def awaiting(*args: object, **kwargs: object) -> object:
                return await Call(action, self._link, Awaiting(), args, kwargs).make()

            return cast(F, functools.update_wrapper(awaiting if inspect.iscoroutinefunction(function) else blocking, function))

        return decorate

    def _send(self, path: str, body: Json | None = None, repeatable: bool = True, hold: float = 0) -> Json:
        beat()
        self._link.connect()
        _spool.deliver(self._link)
        return self._link.send(self._link.request(path, body, repeatable), hold)

    def brief(self, *, budget: int = 0) -> str:
        """Give the text for a model that has lost its context. budget is in tokens."""
        return str(self._send("/brief?" + urlencode({"budget": budget}))["text"])

    async def brief_async(self, *, budget: int = 0) -> str:
        return await Awaiting().block(lambda: self.brief(budget=budget))

    def ack(self, *, task: str = "", unknown: Sequence[str] = (), digests: Sequence[str] = (), lost: bool = False) -> None:
        """Show that the brief was read, by naming the current task and each unknown key. lost admits that it did not help."""
        body = {"task": task, "unknown": _listed("unknown", unknown), "digests": _listed("digests", digests), "lost": lost}
        self._send("/ack", body, repeatable=False)

    async def ack_async(self, *, task: str = "", unknown: Sequence[str] = (), digests: Sequence[str] = (), lost: bool = False) -> None:
        await Awaiting().block(lambda: self.ack(task=task, unknown=unknown, digests=digests, lost=lost))

    def escalate(self, question: str, **details: "Unpack[Question]") -> str:
        """Ask a person, and give their answer: the chosen option, their own words, or "approve".

        A no, or no answer within timeout, is an ApprovalError. So is the end of wait, which leaves the question
        open: asking it again goes on waiting for it.
        """
        return finish(self._escalate(Blocking(), question, **details))

    async def escalate_async(self, question: str, **details: "Unpack[Question]") -> str:
        return await self._escalate(Awaiting(), question, **details)

    async def _escalate(
        self,
        manner: Blocking,
        question: str,
        *,
        goal: str = "",
        tried: str = "",
        recommendation: str = "",
        task: str = "",
        options: Sequence[str] = (),
        timeout: Seconds = 0,
        wait: Seconds = math.inf,
    ) -> str:
        secrets, end = Secrets(self._link.token), time.monotonic() + _seconds("wait", wait)
        texts = {"question": question, "goal": goal, "tried": tried, "recommendation": recommendation}
        body: Json = {name: secrets.redact(text) for name, text in texts.items()}
        body |= {"options": [secrets.redact(text) for text in _listed("options", options)]}
        body |= {"task": secrets.check("task", task), "timeout_ms": _millis("timeout", timeout)}
        raised = (await manner.block(lambda: self._send("/questions", body)))["escalation"]
        while "answer" not in raised:
            if (hold := min(end - time.monotonic(), LONGEST_HOLD)) <= 0:
                detail = f"{raised['id']} has no answer yet.\nAsking again goes on waiting for it"
                raise refusal({"code": "approval", "detail": detail, "awaiting": True})
            path = "/questions?" + urlencode({"id": raised["id"], "wait_ms": math.ceil(hold * 1000)})
            try:
                raised = await manner.block(functools.partial(self._send, path, hold=hold))
            except StoreError:  # the question outlasts the server
                await manner.sleep(1)
        return _words_of(raised["id"], raised["answer"])


def _words_of(id: str, answer: Json) -> str:
    note: str = answer.get("note", "")
    if answer["option"] == "approve":
        return f"approve {note}".strip()
    if answer.get("by") and answer["option"] != "deny":
        return note
    verdict = f"denied by {answer['by']}" if answer.get("by") else "not answered"
    raise refusal({"code": "approval", "detail": f"{id} was {verdict}: {note}".removesuffix(": ")})
