"""The stand-ins for the releaser's drills: its service, and a scripted model.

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


def reply(request: Json) -> Json:
    """Do the urgent task, and then every step from the first, as a model with no memory would."""
    urgent = re.findall(r"^- (\S+), urgent, .*file named (\S+)", request.get("system", ""), re.MULTILINE)
    plan = [("create_file", {"name": name, "task": task}) for task, name in urgent]
    plan += [("publish", {"collection": name, "item": item}) for name, item in WANTED]
    step = len(request["messages"]) // 2
    block: Json = {"type": "text", "text": "Shipped."}
    if step < len(plan):
        block = {"type": "tool_use", "id": "toolu_" + uuid.uuid4().hex, "name": plan[step][0], "input": plan[step][1]}
    stop = "tool_use" if step < len(plan) else "end_turn"
    usage = {"input_tokens": 900, "output_tokens": 20}
    return {"type": "message", "role": "assistant", "model": request["model"], "content": [block], "stop_reason": stop, "usage": usage}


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
        if self.path == "/v1/messages":
            self.answer(json.dumps(reply(json.loads(body))))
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
