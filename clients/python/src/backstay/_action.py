"""One call of an action. The server decides; this asks, looks, runs and reports."""

import contextlib
import os
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime

from . import _process, _results, _spool
from ._arguments import Parameters, Template, fill
from ._errors import Absent, Error, Failed, FailedError, InvalidError, Rejected, StoreError, UnknownError
from ._link import LONGEST_HOLD, Json, Link, backoff
from ._manner import Blocking
from ._secrets import Secrets

_ATTEND_EVERY = 10.0
_ORPHAN_PATIENCE = 30.0  # for an attempt that nobody will report on


@dataclass(frozen=True)
class Attempt:
    """Which try at which action a function or its probe is called for."""

    key: str
    idempotency_key: str
    """It was on disk before the first attempt, and is the same for each. Send it to a service that takes one."""
    number: int
    since: datetime | None
    """When the earliest attempt that is still in doubt began. A probe should not count an older effect."""


_inside: ContextVar[tuple[tuple[str, Attempt], ...]] = ContextVar("backstay", default=())


def attempt() -> Attempt:
    """Give the attempt that the calling function or probe is part of."""
    if not _inside.get():
        raise InvalidError("no action is running here.\nCall attempt() from an action's function or its probe")
    return _inside.get()[-1][1]


def beat() -> None:
    """Show the run that the agent is alive."""
    with contextlib.suppress(KeyError, OSError):
        os.utime(os.environ["BACKSTAY_HEARTBEAT"])


@dataclass(frozen=True)
class Action:
    function: Callable[..., object]
    parameters: Parameters
    names: dict[str, Template]
    terms: Json
    probe: Callable[..., object] | None
    retries: int
    wait: float
    passes: tuple[type[BaseException], ...]

    def lets_pass(self, error: BaseException) -> bool:
        """Tell the flow of control from a fault."""
        langgraphs = any(kind.__name__ == "GraphBubbleUp" for kind in type(error).__mro__)
        return langgraphs or isinstance(error, self.passes) or not isinstance(error, Exception)


def _time_of(text: str) -> datetime:
    # Python 3.10 reads neither Z nor a fraction of any length.
    return datetime.fromisoformat(re.sub(r"\.\d+", lambda m: m[0].ljust(7, "0")[:7], text).replace("Z", "+00:00"))


class Call:
    def __init__(self, action: Action, link: Link, manner: Blocking, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self._action, self._link, self._manner, self._args, self._kwargs = action, link, manner, args, kwargs
        self._bound, secrets = action.parameters.bind(args, kwargs), Secrets(link.token)
        self._terms = action.terms | {what: secrets.check(what, fill(what, text, self._bound)) for what, text in action.names.items()}
        self._terms["fingerprint"] = action.parameters.fingerprint(self._bound, secrets)
        self._key: str = self._terms["key"]
        self._id, self._began, self._pid = "", time.monotonic(), os.getpid()
        self._asking, self._withdrawn = threading.Lock(), False

    async def make(self) -> object:
        await self._manner.block(self._link.connect)
        attempts, fault = 0, None
        while True:
            self._id = uuid.uuid4().hex
            try:
                reply = await self._ask_until_told()
            except StoreError as error:
                if attempts:  # it would claim that nothing was started
                    raise UnknownError(f"{self._key} was tried, and cannot be tried again now: {error}") from fault
                raise
            if reply["next"] == "replay":
                return None if self._action.parameters.returns_nothing else _results.decode(self._key, reply)
            attempts += 1
            value, fault, done = await self._attempt(reply)
            if fault is None:
                return value
            if done["state"] == "confirmed":  # evidence got there first; replay it
                continue
            if not done["retryable"] or isinstance(fault, Rejected) or attempts > self._action.retries:
                raise (FailedError if done["state"] == "failed" else UnknownError)(done.get("message") or str(fault)) from fault
            await self._manner.sleep(backoff(attempts, 0.25, 30))

    async def _ask_until_told(self) -> Json:
        """Look at an earlier attempt, and wait for a person, for as long as the server asks and the caller allows."""
        step: Json = {}
        attended = time.monotonic()
        while True:
            try:
                reply = await self._ask(step)
            except Error as error:
                if error.awaiting and time.monotonic() - self._began < self._action.wait:
                    continue
                raise
            if reply.get("next") in ("run", "replay"):
                return reply
            if not (look := reply.get("look")):
                raise InvalidError("the server's answer cannot be read.\nSee that BACKSTAY_URL names a backstay server")
            seen = await self._see(reply, look)
            if reply["state"] == "running":
                attended = time.monotonic()
            own = any(id == look["trace"].get("beacon") for id, _ in _inside.get())  # it would wait for itself
            step = {"seen": seen, "give_up": look["busy"] and (own or time.monotonic() - attended > _ORPHAN_PATIENCE)}

    async def _ask(self, step: Json) -> Json:
        sent = False

        def ask() -> Json:
            nonlocal sent
            with self._asking:
                beat()
                _spool.deliver(self._link)
                if self._withdrawn:
                    return {}
                sent = True
                hold = min(max(self._action.wait - (time.monotonic() - self._began), 0), LONGEST_HOLD)
                body = self._terms | step | {"id": self._id, "owner": self._link.owner(), "wait_ms": int(hold * 1000)}
                return self._link.send(self._link.request("/actions/ask", body), hold)

        try:
            return await self._manner.block(ask)
        except BaseException as error:
            if not isinstance(error, Error) or (sent and isinstance(error, StoreError) and error.unanswered):
                self._withdraw(at_once=not isinstance(error, Error))
            raise

    def _withdraw(self, at_once: bool) -> None:
        """The intent may be on record, and must not stay there as running."""
        self._withdrawn = True
        request = self._report_of({"result": "not_started", "reason": "it was not started: the server's word never came"})
        _spool.keep(self._link, request)

        def after_the_ask() -> None:
            with self._asking, contextlib.suppress(Error):
                self._link.send(request)

        if at_once:
            threading.Thread(target=after_the_ask, name="backstay", daemon=True).start()

    async def _see(self, reply: Json, look: Json) -> Json:
        await self._manner.sleep(look["wait_ms"] / 1000)
        seen = {"attempt": reply["attempt"], "at": look["at"]}
        # A command, or a host's call, can outlive its owner.
        if not look["trace"].get("marker") and not look.get("call") and _process.is_gone(look["trace"].get("owner", {})):
            seen["life"] = "dead"
        return seen | await self._probe(reply) if look["probe"] else seen

    async def _probe(self, reply: Json) -> Json:
        if self._action.probe is None:
            return {"finding": "cannot_tell", "detail": "this caller has no probe"}
        try:
            with self._within(reply):
                value = await self._manner.call(self._action.probe, self._bound.args, self._bound.kwargs)
        except Absent:
            return {"finding": "absent"}
        except Exception as error:
            if self._action.lets_pass(error):
                raise
            return {"finding": "cannot_tell", "detail": self._words(error)}
        if value is None or value is False:  # its author may have meant either
            return {"finding": "cannot_tell", "detail": f"the probe returned {value}; it must return the result or raise Absent"}
        return {"finding": "present"} | _results.encode(value, Secrets(self._link.token))

    async def _attempt(self, reply: Json) -> tuple[object, BaseException | None, Json]:
        value, fault, over = None, None, threading.Event()
        try:
            threading.Thread(target=self._attend, args=(over,), name="backstay", daemon=True).start()
            with self._within(reply):
                value = await self._manner.call(self._action.function, self._args, self._kwargs)
            outcome = {"result": "succeeded", "reason": "it succeeded"} | _results.encode(value, Secrets(self._link.token))
        except BaseException as error:
            fault, outcome = error, {"result": "rejected" if isinstance(error, Failed) else "uncertain", "reason": self._words(error)}
        over.set()
        if os.getpid() != self._pid:  # the function forked, and the attempt is the parent's to report
            if fault is not None:
                raise fault
            return value, None, {}
        if isinstance(fault, GeneratorExit):  # its task is being destroyed, and may not wait
            _spool.keep(self._link, self._report_of(outcome))
            raise fault
        if fault is not None and self._action.lets_pass(fault):
            with contextlib.suppress(Error):
                await self._manner.block(lambda: self._report(outcome))
            raise fault
        return value, fault, await self._manner.block(lambda: self._report(outcome))

    def _attend(self, over: threading.Event) -> None:
        while not over.wait(_ATTEND_EVERY):
            with contextlib.suppress(Error):
                self._link.send(self._link.request("/actions/attend", {"key": self._key, "id": self._id}))

    def _report_of(self, outcome: Json) -> Json:
        return self._link.request("/actions/report", {"key": self._key, "id": self._id} | outcome)

    def _report(self, outcome: Json) -> Json:
        request = self._report_of(outcome)
        beat()
        try:
            return self._link.send(request)
        except BaseException as error:
            kept = _spool.keep(self._link, request)
            if not isinstance(error, Error):
                raise
            fate = "It is kept on this machine, and is sent with the next call. Until then it" if kept else "It"
            what = f"{self._key} ran ({outcome['reason']}), but that could not be reported"
            raise UnknownError(f"{what}. {fate} counts as unknown, and will not be repeated.\n{error}") from None

    @contextlib.contextmanager
    def _within(self, reply: Json) -> Iterator[None]:
        since = _time_of(reply["since"]) if "since" in reply else None
        token = _inside.set((*_inside.get(), (self._id, Attempt(self._key, reply["idempotency_key"], reply["attempt"], since))))
        try:
            yield
        finally:
            with contextlib.suppress(ValueError):  # a destroyed task ends in another context
                _inside.reset(token)

    def _words(self, error: BaseException) -> str:
        text = type(error).__name__
        with contextlib.suppress(Exception):
            text = str(error) if isinstance(error, Failed) and str(error) else f"{text}: {error}".removesuffix(": ")
        return Secrets(self._link.token).redact(text)[:2000]
