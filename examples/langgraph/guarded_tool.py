"""The same tool, with its effect on backstay's record."""

import shlex
import subprocess

from langchain_core.tools import tool

FORGE = "../releaser/forge.sh"


@tool
def publish(collection: str, item: str) -> str:
    """Add an item to a collection: releases, deploys or announcements."""
    probe = shlex.join([FORGE, "has", collection, item])
    guard = ["backstay", "do", "--key", f"{collection}-{item}", "--probe", probe, "--settle", "800ms", "--"]
    return subprocess.check_output([*guard, FORGE, "add", collection, item], text=True)
