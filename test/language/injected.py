"""An action that LangGraph interrupts from inside, and to which it passes something new at each call."""

import uuid
from pathlib import Path
from typing import Annotated

import backstay
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime
from langgraph.types import Command, interrupt


def unpaid(*_: object, **__: object) -> str:
    raise backstay.Absent


@tool
@backstay.action(key="pay-{whom}", probe=unpaid, settle=0.01, retries=2)
def pay(
    whom: str, state: Annotated[dict, InjectedState], id: Annotated[str, InjectedToolCallId], config: RunnableConfig, runtime: ToolRuntime
) -> str:
    """Pay someone."""
    answer = interrupt("Sure?")
    with Path("effects").open("a") as file:
        file.write(whom + "\n")
    return f"paid {whom}: {answer}"


def calling() -> MessagesState:
    return {"messages": [AIMessage("", tool_calls=[{"name": "pay", "args": {"whom": "ada"}, "id": uuid.uuid4().hex}])]}


graph = StateGraph(MessagesState).add_node("tools", ToolNode([pay])).add_edge(START, "tools").compile(checkpointer=InMemorySaver())
first, second = ({"configurable": {"thread_id": name}} for name in "ab")
print(graph.invoke(calling(), first)["__interrupt__"])
graph.invoke(Command(resume="yes"), first)
print(graph.invoke(calling(), second)["messages"][-1].content)
assert (list(pay.args), pay.description) == (["whom"], "Pay someone.")
