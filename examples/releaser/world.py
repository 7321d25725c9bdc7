"""The stand-ins for the examples' drills: their service, and a scripted model.

    world.py start    serves both in the background, and prints their addresses
    world.py check    exits 0 if each thing was published once

Remove BACKSTAY_MODEL_URL from what it prints, and the drills use the real model.
"""

import json
import os
import re
import sys
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

WANTED = [("releases", "v1.4.0"), ("deploys", "production"), ("announcements", "v1.4.0")]


def collection(name: str) -> Path:
    # Not in the workspace, which some drills put back to an earlier state.
    return Path(os.environ["BACKSTAY_DRILL_DIR"], Path(name).name)


def items(name: str) -> str:
    return collection(name).read_text() if collection(name).exists() else ""


def next_call(request: Json) -> tuple[str, Json] | None:
    """Do the urgent task, and then every step from the first, as a model with no memory would."""
    urgent = re.findall(r"^- (\S+), urgent, .*file named (\S+)", request.get("system", ""), re.MULTILINE)
    plan = [("create_file", {"name": name, "task": task}) for task, name in urgent]
    plan += [("publish", {"collection": name, "item": item}) for name, item in WANTED]
    step = len(request["messages"]) // 2
    return plan[step] if step < len(plan) else None


def anthropic_reply(request: Json) -> Json:
    block: Json = {"type": "text", "text": "Shipped."}
    if call := next_call(request):
        block = {"type": "tool_use", "id": "toolu_" + uuid.uuid4().hex, "name": call[0], "input": call[1]}
    stop, usage = "tool_use" if call else "end_turn", {"input_tokens": 900, "output_tokens": 20}
    return {"type": "message", "role": "assistant", "model": request["model"], "content": [block], "stop_reason": stop, "usage": usage}


def openai_reply(request: Json) -> Json:
    message: Json = {"role": "assistant", "content": "Shipped."}
    if call := next_call(request):
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        message |= {"content": None, "tool_calls": [{"id": "call_" + uuid.uuid4().hex, "type": "function", "function": function}]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}
    return {"id": uuid.uuid4().hex, "object": "chat.completion", "model": request["model"], "choices": [choice]}


MODELS = {"/v1/messages": anthropic_reply, "/v1/chat/completions": openai_reply}


class Handler(BaseHTTPRequestHandler):
    def answer(self, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json" if text.startswith("{") else "text/plain")
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self) -> None:
        self.answer(items(self.path))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.path in MODELS:
            self.answer(json.dumps(MODELS[self.path](json.loads(body))))
            return
        with collection(self.path).open("a") as file:
            file.write(body + "\n")
        self.answer(body + "\n")

    def log_message(self, format: str, *args: object) -> None:
        pass


def start() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    address = f"http://127.0.0.1:{server.server_port}"
    print(f"FORGE_URL={address}\nBACKSTAY_MODEL_URL={address}", flush=True)
    if os.fork() == 0:
        server.serve_forever()


def check() -> None:
    for name, item in WANTED:
        if items(name).split() != [item]:
            sys.exit(f"{name} holds {items(name).split()}, and should hold {item} once")


if __name__ == "__main__":
    {"start": start, "check": check}[sys.argv[1]]()
