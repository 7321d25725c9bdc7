"""What a function raises to tell backstay something, and what backstay raises to tell the caller.

They are kept apart so that the verdict on an inner action is never read as the verdict on the one around it.
"""

from typing import Any


class Failed(Exception):
    """Raise it with proof that the effect did not happen, such as a refused connection. The attempt may be retried."""


class Rejected(Failed):
    """Failed, for a refusal that no retry would change, such as HTTP 400."""


class Absent(Exception):
    """A probe raises it when the effect is not there."""


class Error(Exception):
    """A refusal. Its text says what happened, and the next step."""

    code = ""
    exit = 125
    """The exit code of the same refusal at the command line."""
    awaiting = False
    """A person can still end it."""


class UnknownError(Error):
    """The effect may or may not have happened."""

    code, exit = "unknown", 120


class FailedError(Error):
    """The effect is known not to have happened."""

    code = "failed"


class OutputLostError(Error):
    """The effect is confirmed, but its result is not in the record whole."""

    code, exit = "output_lost", 117


class KeyConflictError(Error):
    """The key names an action with other arguments."""

    code, exit = "key_conflict", 123


class ApprovalError(Error):
    """A person must approve first, or they or a rule said no."""

    code, exit = "approval", 121


class BreakerError(Error):
    """The agent is paused or in a loop, or has reached a limit."""

    code, exit = "breaker", 118


class UnacknowledgedError(Error):
    """The brief, which is in the text, must be acknowledged first."""

    code, exit = "unacknowledged", 119


class FencedError(Error):
    """Another run owns the agent."""

    code, exit = "fenced", 122


class NoAgentError(Error):
    """There is no such agent."""

    code = "no_agent"


class StoreError(Error):
    """The record is out of reach. No action was started."""

    code = "store"
    unanswered = False
    """The server may have carried the request out."""


class TooFastError(StoreError):
    """The token is over its rate, and stayed so."""

    code = "too_fast"


class InternalError(Error):
    """The server met a fault of its own, and wrote nothing."""

    code = "internal"


class InvalidError(Error):
    """The request or a setting is wrong."""

    code = "invalid"


class NeedsSiteError(Error):
    """A rule must look at this machine, which only the backstay command does."""

    code = "needs_site"


class UnauthorizedError(Error):
    """The token is missing, wrong, expired or revoked."""

    code = "unauthorized"


class ForbiddenError(Error):
    """The token does not reach that far."""

    code, exit = "forbidden", 121


_CLASSES: dict[str, type[Error]] = {kind.code: kind for kind in Error.__subclasses__()} | {TooFastError.code: TooFastError}


def refusal(problem: dict[str, Any]) -> Error:
    """Give a server's problem its class."""
    error = _CLASSES.get(problem["code"], Error)(problem.get("detail", ""))
    error.code, error.exit, error.awaiting = problem["code"], problem.get("exit", error.exit), problem.get("awaiting", False)
    return error
