"""An agent that ships a release: a model, a loop and two tools.

It does three things for its recovery: it shows the model the brief, makes each
effect through `backstay do`, and exits non-zero when one does not work.
"""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

Json = dict[str, Any]

GOAL = "Release v1.4.0, deploy to production, and announce v1.4.0. Do any urgent task first."
# The longest that the service takes to show a write.
SETTLE = "800ms"


def publish(collection: str, item: str) -> str:
    """Add an item to a collection: releases, deploys or announcements."""
    probe = shlex.join(["./forge.sh", "has", collection, item])
    guard = ["backstay", "do", "--key", f"{collection}-{item}", "--probe", probe, "--settle", SETTLE, "--wait", "--"]
    done = subprocess.run([*guard, "./forge.sh", "add", collection, item], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)
    note = Path("memory", time.strftime("%Y-%m-%d.md"))
    note.parent.mkdir(exist_ok=True)
    with note.open("a") as notes:
        notes.write(f"- {item} is in {collection}\n")
    return done.stdout


def create_file(name: str, task: str) -> str:
    """Create an empty file in the workspace, and close the task that asked for it."""
    Path(Path(name).name).touch()
    subprocess.run(["backstay", "task", "done", "--", task], check=True)
    return "created"


TOOLS: Json = {"publish": publish, "create_file": create_file}


def describe(name: str) -> Json:
    arguments = {argument: {"type": "string"} for argument in TOOLS[name].__annotations__ if argument != "return"}
    schema = {"type": "object", "properties": arguments, "required": list(arguments)}
    return {"name": name, "description": TOOLS[name].__doc__, "input_schema": schema}


def ask(brief: str, messages: list[Json]) -> list[Json]:
    tools = [describe(name) for name in TOOLS]
    body = {"model": "claude-haiku-4-5", "max_tokens": 1024, "system": brief, "tools": tools, "messages": messages}
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-version": "2023-06-01", "content-type": "application/json"}
    with urlopen(Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode(), headers)) as answer:
        content: list[Json] = json.load(answer)["content"]
    return content


def main() -> None:
    brief = Path(os.environ["BACKSTAY_BRIEF"]).read_text()
    messages: list[Json] = [{"role": "user", "content": GOAL}]
    while True:
        content = ask(brief, messages)
        calls = [block for block in content if block["type"] == "tool_use"]
        if not calls:
            return
        results = [{"type": "tool_result", "tool_use_id": c["id"], "content": TOOLS[c["name"]](**c["input"])} for c in calls]
        messages += [{"role": "assistant", "content": content}, {"role": "user", "content": results}]


if __name__ == "__main__":
    main()
