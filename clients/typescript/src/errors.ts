// What a function throws to tell backstay something, and what backstay throws to tell the caller.
// They are kept apart so that the verdict on an inner action is never read as the verdict on the one around it.

/** Throw it with proof that the effect did not happen, such as a refused connection. The attempt may be retried. */
export class Failed extends Error {}

/** Failed, for a refusal that no retry would change, such as HTTP 400. */
export class Rejected extends Failed {}

/** A probe throws it when the effect is not there. */
export class Absent extends Error {}

/** A refusal. Its message says what happened, and the next step. */
export class BackstayError extends Error {
  override name = this.constructor.name;
  code = "";
  /** The exit code of the same refusal at the command line. */
  exit = 125;
  /** A person can still end it. */
  awaiting = false;
}

/** The effect may or may not have happened. */
export class UnknownError extends BackstayError {
  override code = "unknown";
  override exit = 120;
}

/** The effect is known not to have happened. */
export class FailedError extends BackstayError {
  override code = "failed";
}

/** The effect is confirmed, but its result is not in the record whole. */
export class OutputLostError extends BackstayError {
  override code = "output_lost";
  override exit = 117;
}

/** The key names an action with other arguments. */
export class KeyConflictError extends BackstayError {
  override code = "key_conflict";
  override exit = 123;
}

/** A person must approve first, or they or a rule said no. */
export class ApprovalError extends BackstayError {
  override code = "approval";
  override exit = 121;
}

/** The agent is paused or in a loop, or has reached a limit. */
export class BreakerError extends BackstayError {
  override code = "breaker";
  override exit = 118;
}

/** The brief, which is in the message, must be acknowledged first. */
export class UnacknowledgedError extends BackstayError {
  override code = "unacknowledged";
  override exit = 119;
}

/** Another run owns the agent. */
export class FencedError extends BackstayError {
  override code = "fenced";
  override exit = 122;
}

/** There is no such agent. */
export class NoAgentError extends BackstayError {
  override code = "no_agent";
}

/** The record is out of reach. No action was started. */
export class StoreError extends BackstayError {
  override code = "store";
  /** The server may have carried the request out. */
  unanswered = false;
}

/** The token is over its rate, and stayed so. */
export class TooFastError extends StoreError {
  override code = "too_fast";
}

/** The server met a fault of its own, and wrote nothing. */
export class InternalError extends BackstayError {
  override code = "internal";
}

/** The request or a setting is wrong. */
export class InvalidError extends BackstayError {
  override code = "invalid";
}

/** A rule must look at this machine, which only the backstay command does. */
export class NeedsSiteError extends BackstayError {
  override code = "needs_site";
}

/** The token is missing, wrong, expired or revoked. */
export class UnauthorizedError extends BackstayError {
  override code = "unauthorized";
}

/** The token does not reach that far. */
export class ForbiddenError extends BackstayError {
  override code = "forbidden";
  override exit = 121;
}
