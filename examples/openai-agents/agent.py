"""An agent on the OpenAI Agents SDK that ships a release. After a crash it starts again from the top."""

import asyncio
import os
from urllib.request import urlopen

import backstay
from agents import Agent, OpenAIChatCompletionsModel, RunContextWrapper, Runner, function_tool, set_tracing_disabled
from openai import AsyncOpenAI


def forge(collection: str, body: bytes | None = None) -> str:
    with urlopen(f"{os.environ['FORGE_URL']}/{collection}", body) as answer:
        return str(answer.read().decode())


def published(context: RunContextWrapper[None], collection: str, item: str) -> str:
    if item not in forge(collection).splitlines():
        raise backstay.Absent
    return item + "\n"


@function_tool
@backstay.action(key="{collection}-{item}", probe=published, settle=0.8)
async def publish(context: RunContextWrapper[None], collection: str, item: str) -> str:
    """Add an item to a collection: releases, deploys or announcements."""
    return await asyncio.to_thread(forge, collection, item.encode())


set_tracing_disabled(True)
agent = Agent(name="releaser", model=OpenAIChatCompletionsModel("gpt-5-mini", AsyncOpenAI()), tools=[publish])
print(Runner.run_sync(agent, "Release v1.4.0, deploy to production, and announce v1.4.0.").final_output)
