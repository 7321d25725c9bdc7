"""Carries out the steps of a test, and prints how each ended: driver.py sync|async STEP... See step in world_test.go."""

import asyncio
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import backstay

ASYNC = sys.argv[1] == "async"


class GraphBubbleUp(Exception):
    pass


def note(file: str, line: str = "") -> None:
    with open(file, "a") as out:
        out.write(line + "\n")


def hold() -> None:
    note("holding")
    while os.path.exists("hold"):
        time.sleep(0.01)


def throw(error: BaseException) -> None:
    raise error


def call(agent: backstay.Agent, step: dict[str, Any]) -> object:
    scripts = step["Do"].split("|")
    result = {"object": object(), "large": "x" * (1 << 20)}.get(str(step["Result"]), step["Result"])

    def work(item: object, amount: object = 1, connection: object = None) -> object:
        at = backstay.attempt()
        note("attempts", f"{at.key} {at.idempotency_key} {at.number} {at.since and int(at.since.timestamp())}")
        verbs: dict[str, Callable[[], object]] = {
            "effect": lambda: note("effects"),
            "hold": hold,
            "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
            "throw": lambda: throw(ValueError(f"it broke on {result}")),
            "failed": lambda: throw(backstay.Failed("no connection")),
            "rejected": lambda: throw(backstay.Rejected("status 400")),
            "bubble": lambda: throw(GraphBubbleUp()),
            "cancel": lambda: throw(asyncio.CancelledError() if ASYNC else KeyboardInterrupt()),
            "inner": agent.action("inner")(lambda: throw(backstay.Failed("no connection"))),
            "itself": lambda: agent.action(at.key)(work)(item, amount),
        }
        for verb in (scripts.pop(0) if scripts[1:] else scripts[0]).split():
            verbs[verb]()
        return result

    def probe(item: object, amount: object, connection: object) -> object:
        if step["Probe"] == "false":
            return False
        return result if step["Probe"] == "reads" and Path("effects").exists() else throw(backstay.Absent())

    async def work_async(item: object, amount: object = 1, connection: object = None) -> object:
        return await asyncio.to_thread(work, item, amount, connection) if "cancel" not in step["Do"] else work(item)

    action = agent.action(
        step["Key"],
        name=step["Name"],
        target=step["Target"],
        probe=probe if step["Probe"] else None,
        settle=step["SettleMs"] / 1000,
        idempotent=step["Idempotent"],
        retries=step["Retries"],
        wait=step["WaitMs"] / 1000,
        irreversible=step["Irreversible"],
    )(work_async if ASYNC else work)
    item = "\ud800" if step["Item"] == "surrogate" else step["Item"]

    def once(_: object = None) -> object:
        return action(item, amount=step["Amount"], connection=object())

    async def together() -> list[object]:
        return await asyncio.gather(*map(once, range(step["Copies"])))

    if step["Copies"]:
        return asyncio.run(together()) if ASYNC else list(ThreadPoolExecutor(step["Copies"]).map(once, range(step["Copies"])))
    return asyncio.run(once()) if ASYNC else once()


def carry_out(agent: backstay.Agent, step: dict[str, Any]) -> object:
    def method(name: str, *args: object, **kwargs: object) -> object:
        return asyncio.run(getattr(agent, name + "_async")(*args, **kwargs)) if ASYNC else getattr(agent, name)(*args, **kwargs)

    match step["Op"]:
        case "hold":
            return hold()
        case "brief":
            return method("brief")
        case "ack":
            return method("ack", task=os.environ["BACKSTAY_TASK"], unknown=step["List"] or [])
        case "escalate":
            return method("escalate", step["Item"], options=step["List"] or [], wait=step["WaitMs"] / 1000)
    return call(agent, step)


agent = backstay.Agent(os.environ.get("TEST_AGENT", ""), patience=float(os.environ.get("TEST_PATIENCE_MS", 10_000)) / 1000)
for text in sys.argv[2:]:
    try:
        value = carry_out(agent, json.loads(text))
        print("ok", json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=lambda _: {})[:5000], flush=True)
    except backstay.Error as error:
        print(f"{type(error).__name__} {error.code} {error.exit} awaiting={json.dumps(error.awaiting)}: {error}", flush=True)
        print("cause:", error.__cause__, flush=True)
    except (GraphBubbleUp, KeyboardInterrupt, asyncio.CancelledError):
        print("passed through", flush=True)
