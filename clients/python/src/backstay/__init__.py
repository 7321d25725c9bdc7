"""Make a function an action: recorded before it starts, replayed once confirmed, and never blindly repeated.

    @backstay.action(key="release-{version}")
    def release(version: str) -> str: ...

The functions of this module are those of the agent that the environment or the current folder names.
"""

from ._action import Attempt, attempt
from ._agent import Agent
from ._errors import (
    Absent,
    ApprovalError,
    BreakerError,
    Error,
    Failed,
    FailedError,
    FencedError,
    ForbiddenError,
    InternalError,
    InvalidError,
    KeyConflictError,
    NeedsSiteError,
    NoAgentError,
    OutputLostError,
    Rejected,
    StoreError,
    TooFastError,
    UnacknowledgedError,
    UnauthorizedError,
    UnknownError,
)

_own = Agent()
action = _own.action
brief, brief_async = _own.brief, _own.brief_async
ack, ack_async = _own.ack, _own.ack_async
escalate, escalate_async = _own.escalate, _own.escalate_async

__all__ = [
    "Absent",
    "Agent",
    "ApprovalError",
    "Attempt",
    "BreakerError",
    "Error",
    "Failed",
    "FailedError",
    "FencedError",
    "ForbiddenError",
    "InternalError",
    "InvalidError",
    "KeyConflictError",
    "NeedsSiteError",
    "NoAgentError",
    "OutputLostError",
    "Rejected",
    "StoreError",
    "TooFastError",
    "UnacknowledgedError",
    "UnauthorizedError",
    "UnknownError",
    "ack",
    "ack_async",
    "action",
    "attempt",
    "brief",
    "brief_async",
    "escalate",
    "escalate_async",
]
