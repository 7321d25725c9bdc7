"""A node that publishes, and then stops for a person. LangGraph resumes a node from its first line.

    review.py           runs up to the question
    review.py ANSWER    goes on from it
"""

import sqlite3
import sys
from typing import TypedDict

from guarded_tool import publish
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt


class State(TypedDict):
    verdict: str


def release(state: State) -> State:
    made = publish.invoke({"collection": "releases", "item": "v1.4.0"}).strip()
    return {"verdict": f"{made}: {interrupt(f'Does {made} look right?')}"}


builder = StateGraph(State).add_node("release", release).add_edge(START, "release")
graph = builder.compile(checkpointer=SqliteSaver(sqlite3.connect("checkpoints.db", check_same_thread=False)))
thread: RunnableConfig = {"configurable": {"thread_id": "review"}}
print(graph.invoke(Command(resume=sys.argv[1]) if sys.argv[1:] else State(verdict=""), thread, durability="sync"))
