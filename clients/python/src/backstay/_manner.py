"""The two ways to wait. Each job is written once, as a coroutine that takes one of them."""

import asyncio
import inspect
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Blocking:
    """It never suspends, so its coroutines need no event loop."""

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def block(self, work: Callable[[], T]) -> T:
        return work()

    async def call(self, function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        value = function(*args, **kwargs)
        if inspect.isawaitable(value):  # its effect is still to come
            raise TypeError("it returned an awaitable, and is not declared with async def")
        return value


class Awaiting(Blocking):
    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def block(self, work: Callable[[], T]) -> T:
        """Use a thread of its own: a wait for a person would starve the loop's pool, and hold up the program's end."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()  # so that a cancellation does not stop a report

        def run() -> None:
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, name="backstay", daemon=True).start()
        return await asyncio.wrap_future(future)

    async def call(self, function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        value = function(*args, **kwargs) if inspect.iscoroutinefunction(function) else await asyncio.to_thread(function, *args, **kwargs)
        return await value if inspect.isawaitable(value) else value


def finish(job: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that was given Blocking."""
    try:
        job.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("a blocking job was suspended")
