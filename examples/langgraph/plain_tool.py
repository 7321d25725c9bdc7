"""The agent's tool, as one would first write it."""

import os
from urllib.request import urlopen

from langchain_core.tools import tool


@tool
def publish(collection: str, item: str) -> str:
    """Add an item to a collection: releases, deploys or announcements."""
    with urlopen(f"{os.environ['FORGE_URL']}/{collection}", item.encode()) as answer:
        return str(answer.read().decode())
