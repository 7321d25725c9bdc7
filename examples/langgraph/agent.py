"""A LangGraph agent that ships a release.

It knows nothing of backstay. To add that, import the tool from guarded_tool.
"""

import sqlite3
from typing import Literal

from langchain_core.messages import AnyMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from plain_tool import publish

model = ChatOpenAI(model="gpt-5-mini").bind_tools([publish])


def think(state: MessagesState) -> dict[str, list[AnyMessage]]:
    return {"messages": [model.invoke(state["messages"])]}


def after_thinking(state: MessagesState) -> Literal["tools", "__end__"]:
    return "tools" if getattr(state["messages"][-1], "tool_calls", None) else "__end__"


builder = StateGraph(MessagesState)
builder.add_node("think", think)
builder.add_node("tools", ToolNode([publish]))
builder.add_edge(START, "think")
builder.add_conditional_edges("think", after_thinking)
builder.add_edge("tools", "think")

# It has LangGraph's own durability: a checkpoint after each node, from which a restart goes on.
graph = builder.compile(checkpointer=SqliteSaver(sqlite3.connect("checkpoints.db", check_same_thread=False)))
thread: RunnableConfig = {"configurable": {"thread_id": "v1.4.0"}}
goal: MessagesState = {"messages": [HumanMessage("Release v1.4.0, deploy to production, and announce v1.4.0.")]}
graph.invoke(None if graph.get_state(thread).values else goal, thread, durability="sync")
