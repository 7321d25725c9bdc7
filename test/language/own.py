"""What only the Python client has to get right. It runs in an agent's workspace."""

import asyncio
import dataclasses
import inspect
import json
import os
import signal
import subprocess
import sys
import threading
import time
import unittest
from collections.abc import Callable
from typing import Annotated

import backstay


class InjectedToolArg:
    pass


class InjectedState(InjectedToolArg):
    pass


@dataclasses.dataclass
class Order:
    items: set[str]
    connection: object


def status() -> str:
    return subprocess.check_output(["backstay", "status", "--json"], text=True)


def until(done: Callable[[], object]) -> None:
    while not done():
        time.sleep(0.02)


class Own(unittest.TestCase):
    def test_the_function_keeps_its_face(self) -> None:
        async def pay(whom: str, *, euros: int = 5) -> str:
            """Pay."""

        action = backstay.action(key="{whom}")(pay)
        self.assertEqual((action.__name__, action.__doc__, inspect.signature(action)), ("pay", "Pay.", inspect.signature(pay)))
        self.assertTrue(inspect.iscoroutinefunction(action))

    def test_what_would_return_before_its_effect_is_refused(self) -> None:
        with self.assertRaisesRegex(backstay.InvalidError, "generator"):
            backstay.action(key="k")(lambda: (yield))
        with self.assertRaisesRegex(backstay.UnknownError, "awaitable"):
            backstay.action(key="later")(lambda: asyncio.Future(loop=asyncio.new_event_loop()))()

    def test_the_fingerprint_covers_data_alone(self) -> None:
        code = "import own; print(own.ship(own.Order(set('abcdef'), object()), {'n': own.os.getpid()}, own.os.getpid()))"
        runs = [subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"]
        self.assertEqual(runs[0], runs[1])
        self.assertEqual(ship(trace=0, state={}, order=Order(set("fedcba"), None), rush=False), int(runs[0]))
        for other in [lambda: ship(Order(set("abc"), None), {}, 0), lambda: ship(Order(set("abcdef"), None), {}, 0, True)]:
            self.assertRaises(backstay.KeyConflictError, other)

    def test_a_cancelled_task_is_unknown_if_it_had_begun(self) -> None:
        async def cancel(irreversible: bool) -> None:
            key, begun = f"cancel-{irreversible}", asyncio.Event()

            @backstay.action(key=key, irreversible=irreversible, wait=60)
            async def hang() -> None:
                begun.set()
                await asyncio.sleep(60)

            task = asyncio.create_task(hang())
            await (asyncio.to_thread(until, lambda: key in status()) if irreversible else begun.wait())
            task.cancel()
            with self.assertRaises(asyncio.CancelledError):
                await task

        asyncio.run(cancel(False))
        self.assertIn("CancelledError", backstay.brief())

        # The held request is granted after its caller has gone, and the action must still be free to run.
        asyncio.run(cancel(True))
        asked = json.loads(status())["approvals"][0]["id"]
        subprocess.run(["backstay", "approve", asked], check=True, capture_output=True)
        until(lambda: threading.active_count() == 1)
        self.assertEqual(backstay.action(key="cancel-True", irreversible=True)(lambda: "ran")(), "ran")

    def test_a_forked_child_reports_nothing_of_its_parent(self) -> None:
        @backstay.action(key="forks")
        def forks() -> str:
            if (child := os.fork()) == 0:
                sys.exit()
            os.waitpid(child, 0)
            return "parent"

        try:
            forks()
        except SystemExit:
            os._exit(backstay.action(key="child")(lambda: 0)())
        self.assertEqual((forks(), backstay.action(key="child")(lambda: 1)()), ("parent", 0))


@backstay.action(key="ship", ignore=["trace"])
def ship(order: Order, state: "Annotated[dict[str, int], InjectedState()]", trace: int, rush: bool = False) -> int:
    return os.getpid()


def leave_a_child() -> None:
    backstay.brief()
    if os.fork() == 0:
        signal.pause()
    os.kill(os.getpid(), signal.SIGKILL)
