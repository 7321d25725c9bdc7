"""The same tool, with its effect on backstay's record."""

import os
from urllib.request import urlopen

import backstay
from langchain_core.tools import tool


def published(collection: str, item: str) -> str:
    with urlopen(f"{os.environ['FORGE_URL']}/{collection}") as answer:
        if item not in answer.read().decode().splitlines():
            raise backstay.Absent
    return item + "\n"


@tool
@backstay.action(key="{collection}-{item}", probe=published, settle=0.8)
def publish(collection: str, item: str) -> str:
    """Add an item to a collection: releases, deploys or announcements."""
    with urlopen(f"{os.environ['FORGE_URL']}/{collection}", item.encode()) as answer:
        return str(answer.read().decode())
